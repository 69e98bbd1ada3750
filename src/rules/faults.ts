// The ways in which an endpoint or a host words a refusal, and the rules behind each.

import { isDerivedId } from "../model/ids.ts";
import { hasId, ownsId, type ReplayItem } from "../model/item.ts";
import { isReasoning } from "../model/item-types.ts";
import type { RuleName } from "./rule.ts";

export interface Fault {
  name: string;
  title: string;
  /** As people meet it, for the docs. */
  errorText: string;
  pattern: RegExp;
  /** Wordings that point this way but prove no refusal. Only `explain` uses them. */
  hint?: RegExp;
  rules: RuleName[];
  cure: string;
  /** Whether an item could be the cause even though no rule objects to it. */
  suspects?(item: ReplayItem, namedId: string | undefined): boolean;
  /** Set where `strip` does not help. */
  advice?: string;
}

function hasIssuedId(item: ReplayItem): boolean {
  const isOwn = hasId(item) && ownsId(item) && item.idEdit !== "none";
  return item.isModelOutput && isOwn && !isDerivedId(item.id);
}

const isNamed = (item: ReplayItem, namedId: string | undefined): boolean =>
  namedId !== undefined && item.id === namedId;

/** The most specific wording comes first, because endpoints wrap any of them in the code of the last. */
export const FAULTS: readonly Fault[] = [
  {
    name: "foreign-connection",
    title: "ID bound to another connection",
    errorText: "input item ID does not belong to this connection",
    pattern: /input item (id )?does not belong to this connection/i,
    hint: /does not belong to this connection/i,
    rules: ["connection-bound-id", "unsafe-reasoning-id", "overlong-item-id", "recorded-refusal"],
    cure: "`--fix` for IDs of Copilot's shape; `strip` for any other",
    suspects: (item) => isReasoning(item) || hasIssuedId(item),
  },
  {
    name: "long-id",
    title: "Item ID too long",
    errorText: "Invalid 'input[N].id': string too long",
    pattern: /\]\.id'?:? string too long/i,
    hint: /string_above_max_length|maximum length 64|stream closed before response\.completed/i,
    rules: ["unsafe-reasoning-id", "overlong-item-id", "invalid-call-id"],
    cure: "`--fix`",
  },
  {
    name: "malformed-id",
    title: "Wrong ID prefix or characters",
    errorText: "Expected an ID that begins with 'rs'",
    pattern:
      /expected an id that (begins with|contains letters)|invalid_id_prefix|\]\.id'?:? (empty|expected a non-empty) string/i,
    rules: ["invalid-item-id", "unsafe-reasoning-id", "overlong-item-id"],
    cure: "`--fix`; before a move to OpenAI, add `--target openai`",
    suspects: isNamed,
  },
  {
    name: "long-call-id",
    title: "call_id too long",
    errorText: "Invalid 'input[N].call_id': string too long",
    pattern: /\.call_id'?:? string too long/i,
    hint: /string_above_max_length/i,
    rules: ["invalid-call-id"],
    cure: "`--fix`",
  },
  {
    name: "bad-ciphertext",
    title: "Ciphertext cannot be verified",
    errorText: "The encrypted content ... could not be verified",
    pattern:
      /encrypted content.{0,2000}could not be (verified|decrypted)|invalid_encrypted_content|item_id did not match the target item id/i,
    hint: /could not be decrypted or parsed/i,
    rules: ["damaged-reasoning", "unsafe-reasoning-id", "recorded-refusal"],
    cure: "`--fix` if it was redacted or is a placeholder; `strip` if it is from another account or its ID was rewritten. Nothing offline cures a compaction's",
    suspects: (item) => isReasoning(item) && item.ciphertext !== "missing",
  },
  {
    name: "lone-reasoning",
    title: "Reasoning without its follower",
    errorText: "was provided without its required following item",
    pattern: /provided without its required following item/i,
    rules: ["dangling-reasoning"],
    cure: "`--fix`",
    suspects: isNamed,
  },
  {
    name: "lost-reasoning",
    title: "Follower without its reasoning",
    errorText: "was provided without its required 'reasoning' item",
    pattern: /provided without its required '?reasoning'? item/i,
    rules: ["recorded-refusal"],
    cure: "`strip`",
    suspects: (item, namedId) => (namedId ? isNamed(item, namedId) : hasIssuedId(item)),
  },
  {
    name: "item-not-found",
    title: "Item not found",
    errorText: "Item with id 'rs_...' not found",
    pattern: /item with id .{0,2000} not found|items are not persisted/i,
    rules: ["damaged-reasoning", "recorded-refusal"],
    cure: "`--fix` for reasoning without ciphertext, else `strip`. Nothing offline cures an `item_reference`",
    suspects: isNamed,
  },
  {
    name: "output-without-call",
    title: "Output without a call",
    errorText: "No tool call found for function call output with call_id",
    pattern: /no tool call found for/i,
    rules: ["orphan-output"],
    cure: "`--fix` where the store can keep the text, else `--unsafe-fixes`",
  },
  {
    name: "call-without-output",
    title: "Call without an output",
    errorText: "No tool output found for function call",
    pattern: /no tool output found for/i,
    rules: ["missing-output"],
    cure: "`--unsafe-fixes`",
  },
  {
    name: "duplicate-item",
    title: "Duplicate item ID",
    errorText: "Duplicate item found with id",
    pattern: /duplicate item found/i,
    rules: ["duplicate-id"],
    cure: "`--fix`; `--unsafe-fixes` for thinking after a model switch",
  },
  {
    name: "empty-call-id",
    title: "Empty call_id",
    errorText: "Invalid 'input[N].call_id': empty string",
    pattern: /\.call_id'?:? (empty|expected a non-empty) string/i,
    rules: ["invalid-call-id"],
    cure: "`--fix`",
  },
  {
    name: "bad-tool-name",
    title: "Bad tool name",
    errorText: "Invalid 'input[N].name'",
    pattern: /invalid '?input\[\w+\]\.name/i,
    rules: ["recorded-refusal"],
    cure: "Nothing here. The report points at the call: rewind or fork the session to before it",
    suspects: (item) => item.quirks.hasBadName === true,
    advice: "rewind or fork the session to before this call",
  },
  {
    name: "plain-reasoning",
    title: "Plain-text reasoning from another backend",
    errorText: "Invalid 'input[N].content': array too long",
    pattern: /\]\.content'?:? array too long(?!.{0,60}maximum length [1-9])/i,
    rules: ["damaged-reasoning"],
    cure: "`--fix` once the refusal is recorded, or with `--target openai`; `strip`",
  },
  {
    name: "damaged-file",
    title: "Damaged JSONL",
    errorText: "Session file is corrupted (line N",
    pattern: /session file is corrupted/i,
    hint: /no session or task matched/i,
    rules: ["damaged-line"],
    cure: "`--fix` for NULs, glued records and raw newlines; `--unsafe-fixes` for a torn record",
  },
  {
    name: "opaque",
    title: "Refusal with no reason",
    errorText: '{"message":"","code":"invalid_request_body"}',
    // With a message of its own, the code is about something else, such as the context length.
    pattern: /^(?!.*"message" ?: ?"[^"]).*invalid_request_body|provider rejected the request schema or tool payload/i,
    hint: /invalid_request_body/i,
    rules: [
      "unsafe-reasoning-id",
      "overlong-item-id",
      "connection-bound-id",
      "invalid-call-id",
      "duplicate-id",
      "orphan-output",
      "missing-output",
      "dangling-reasoning",
      "damaged-reasoning",
      "invalid-item-id",
    ],
    cure: "`--fix` if the scan finds anything; else try again, then `strip`",
  },
];
