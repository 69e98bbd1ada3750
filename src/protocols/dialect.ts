// Tells in whose words a history is. Many formats are lists of objects with a `type` or a `role`, and taking one of
// them for ours could harm it.
import { elementsOf, fieldsOf, isObject, type JsonObject } from "../json/value.ts";
import { isCamelCase } from "./responses/camel-case.ts";
import { isResponsesOnly } from "./responses/recognise.ts";

export type Dialect = "responses" | "camel-case" | "messages" | "chat";

/** `mixed` has elements of two protocols, so no one endpoint would take it. */
export type Verdict = Dialect | "mixed" | undefined;

type Mark = Dialect | "foreign" | "text-blocks" | "instructions" | "prompt" | "answer" | "other";

/** Blocks of other libraries, which convert them before they are sent. */
const FOREIGN_BLOCKS = new Set<unknown>(["tool-call", "tool-result", "step-start", "toolCall", "tool_call"]);
const BLOCKS = new Set<unknown>(["text", "thinking", "tool_use", "tool_result", ...FOREIGN_BLOCKS]);
const ROLES = new Map<unknown, Mark>([
  ["user", "prompt"],
  ["assistant", "answer"],
  ["system", "instructions"],
  ["developer", "instructions"],
]);

export const mayBeItem = (value: JsonObject): boolean =>
  [value.type, value.role, value.id].some((field) => typeof field === "string");

function blockMark(block: JsonObject): Mark | undefined {
  const { type } = block;
  if (FOREIGN_BLOCKS.has(type)) return "foreign";
  if (type === "text") return "text-blocks";
  if (type === "image_url") return "chat";
  if (type === "tool_use" || type === "redacted_thinking" || "tool_use_id" in block) return "messages";
  return (type === "thinking" && "signature" in block) || (type === "image" && "source" in block)
    ? "messages"
    : undefined;
}

function toolMark({ role, tool_calls: calls, tool_call_id: callId }: JsonObject): Mark | undefined {
  if (role === "tool") return callId === undefined ? "foreign" : "chat";
  if (role === "toolResult") return "foreign";
  if (role !== "assistant" || !Array.isArray(calls)) return undefined;
  const isChatCall = (call: JsonObject): boolean =>
    isObject(call.custom) || (isObject(call.function) && ("id" in call || "type" in call));
  return calls.map(fieldsOf).every(isChatCall) ? "chat" : "foreign";
}

/** Collects what the elements of one list give away. */
export class Marks {
  readonly #seen = new Set<Mark | undefined>();

  static of(values: Iterable<unknown>): Marks {
    const marks = new Marks();
    for (const value of values) marks.add(fieldsOf(value));
    return marks;
  }

  add(value: JsonObject): void {
    const seen = this.#seen;
    if (BLOCKS.has(value.type)) seen.add("foreign");
    if (isCamelCase(value)) seen.add("camel-case");
    if (isResponsesOnly(value)) seen.add("responses");
    else if (typeof value.role !== "string") seen.add(mayBeItem(value) ? "other" : undefined);
    else {
      // An application's own IDs are not ours to judge.
      if ("id" in value && !String(value.id).startsWith("msg_")) seen.add("other");
      seen.add(toolMark(value));
      seen.add("content" in value || "tool_calls" in value ? ROLES.get(value.role) : "other");
      for (const block of elementsOf(value.content)) seen.add(blockMark(fieldsOf(block)));
    }
  }

  has(mark: Mark): boolean {
    return this.#seen.has(mark);
  }

  /** The dialect that some element proves. */
  get proven(): Verdict {
    const [protocol, second] = (["responses", "messages", "chat"] as const).filter((each) => this.has(each));
    if (this.has("foreign")) return undefined;
    if (second) return "mixed";
    return protocol === "responses" && this.has("camel-case") ? "camel-case" : protocol;
  }

  /** For a bare list. With nothing but text in it, it is judged by the strictest protocol that would take it. */
  get verdict(): Verdict {
    const { proven } = this;
    // Answers alone are a log of responses, and no history.
    if (proven === "messages" && !this.has("prompt")) return undefined;
    if (proven || this.has("foreign") || this.has("other") || !this.has("prompt")) return proven;
    if (!this.has("text-blocks")) return "responses";
    return this.has("instructions") ? "chat" : "messages";
  }
}
