// Finds the history in a request body or a list, and reads it by its protocol.
import { elementsOf, fieldsOf, type JsonObject } from "../json/value.ts";
import type { TextPolicy } from "../model/content.ts";
import type { ReplayTraits } from "../model/replay.ts";
import { readChat } from "./chat/read-list.ts";
import { type Dialect, Marks, mayBeItem } from "./dialect.ts";
import { readMessages } from "./messages/read-list.ts";
import { camelCaseItem, camelCaseReplay } from "./responses/camel-case.ts";
import { listItem, listReplay } from "./responses/item-list.ts";
import type { Slot, WireReplay } from "./wire.ts";

export interface History {
  dialect: Dialect;
  traits?: Partial<ReplayTraits>;
  /** The model that the request names. */
  model?: unknown;
}

export interface ListedHistory extends History {
  values: readonly unknown[];
  pointer: string;
}

/** Whether an element is part of the history at all. Others, such as a note of the owner's, are passed by. */
export function belongsIn(dialect: Dialect, value: JsonObject): boolean {
  return dialect === "messages" || dialect === "chat" ? typeof value.role === "string" : mayBeItem(value);
}

export function readHistory(
  slots: Iterable<Slot>,
  { dialect, traits = {}, model }: History,
  policy: TextPolicy,
): WireReplay {
  function* own(): Generator<Slot> {
    for (const slot of slots) if (belongsIn(dialect, slot.value)) yield slot;
  }
  if (dialect === "messages") return readMessages(own(), policy, traits, model);
  if (dialect === "chat") return readChat(own(), policy, traits);
  const [itemOf, replayOf] = dialect === "responses" ? [listItem, listReplay] : [camelCaseItem, camelCaseReplay];
  return replayOf(
    Array.from(own(), (slot) => itemOf(slot, policy)),
    traits,
  );
}

export function inputHistory(body: JsonObject): ListedHistory {
  const values = elementsOf(body.input);
  const isFragment = Boolean(body.previous_response_id || body.conversation);
  const dialect = Marks.of(values).proven === "camel-case" ? "camel-case" : "responses";
  return { dialect, values, pointer: "/input", traits: { isFragment, isStateless: body.store === false } };
}

/** Where its messages do not tell, a body's other keys do. Chat Completions is the laxer guess. */
function protocolOfKeys(body: JsonObject, marks: Marks): "messages" | "chat" {
  const hasOwnKey = ["anthropic_version", "system", "stop_sequences"].some((key) => key in body);
  const hasOwnTools = elementsOf(body.tools).some((tool) => "input_schema" in fieldsOf(tool));
  const asksClaude = "max_tokens" in body && /claude/i.test(String(body.model)) && !marks.has("instructions");
  return hasOwnKey || hasOwnTools || asksClaude ? "messages" : "chat";
}

/** Undefined unless the body's `messages` are those of one of the two protocols. `known` is the one that its URL names. */
export function messagesHistory(body: JsonObject, known?: "messages" | "chat"): ListedHistory | undefined {
  const values = elementsOf(body.messages);
  const marks = Marks.of(values);
  if (values.length === 0 || (!known && (marks.verdict === undefined || marks.verdict === "mixed"))) return undefined;
  const dialect = known ?? marks.proven ?? protocolOfKeys(body, marks);
  if (dialect !== "messages" && dialect !== "chat") return undefined;
  return { dialect, values, pointer: "/messages", model: body.model, traits: { isRequest: "model" in body } };
}
