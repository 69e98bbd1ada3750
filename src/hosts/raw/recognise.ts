// Many formats are lists of objects with a `type` or a `role`. Taking one of them for ours could harm it.

import { elementsOf, fieldsOf, isObject, type JsonObject, textOf } from "../../json/value.ts";
import { isKnownType, typeNamed } from "../../protocols/responses/item-types.ts";

const RESPONSES_PARTS = new Set<unknown>(["input_text", "output_text", "input_image", "input_file", "refusal"]);
/** Content blocks of Anthropic and of the AI SDK. */
const FOREIGN_BLOCKS = new Set<unknown>(["text", "thinking", "tool_use", "tool_result", "tool-call", "step-start"]);

export function mayBeItem(value: unknown): value is JsonObject {
  if (!isObject(value) || [value.type, value.role, value.id].every((field) => typeof field !== "string")) return false;
  return value.role !== "tool" && !("tool_calls" in value) && !FOREIGN_BLOCKS.has(value.type);
}

export function isResponsesOnly(item: JsonObject): boolean {
  const type = textOf(item.type);
  if (type === undefined || type === "message") {
    if (typeof item.role !== "string" || !("content" in item)) return false;
    const partTypes = elementsOf(item.content).map((part) => fieldsOf(part).type);
    if (partTypes.some((each) => RESPONSES_PARTS.has(each))) return true;
    return type === "message" && !partTypes.some((each) => FOREIGN_BLOCKS.has(each));
  }
  if (type === "reasoning")
    return (
      ["summary", "encrypted_content", "providerData"].some((key) => key in item) || ("id" in item && !("text" in item))
    );
  const { kind, family } = typeNamed(type);
  if (family) return "call_id" in item || "callId" in item;
  return kind === "compaction" ? "encrypted_content" in item : isKnownType(type) && type.endsWith("_call");
}

export function isItemList(values: unknown): values is JsonObject[] {
  return Array.isArray(values) && values.every(mayBeItem) && values.some(isResponsesOnly);
}

/** Plenty of JSON has an `input`, so one that holds no telling item needs a request's other keys beside it. */
export function isRequest(body: JsonObject): boolean {
  if (elementsOf(body.input).some((item) => mayBeItem(item) && isResponsesOnly(item))) return true;
  const hasRequestKeys =
    body.type === "response.create" ||
    ["model", "previous_response_id", "conversation", "store"].some((key) => key in body);
  return (
    hasRequestKeys && (typeof body.input === "string" || (Array.isArray(body.input) && body.input.every(mayBeItem)))
  );
}
