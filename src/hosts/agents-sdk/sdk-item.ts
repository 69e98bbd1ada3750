import { fieldsOf, isObject, type JsonObject, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import type { ProtocolName } from "../../model/item.ts";
import { createItem } from "../../model/item.ts";
import { wireFields, withOptionalId } from "../../protocols/responses/read-item.ts";
import type { RecordRef } from "../../storage/record.ts";
import { type ListItem, type ListSource, RAW_ENDPOINT } from "../raw/item-list.ts";

const WIRE_TYPES = new Map<unknown, string>([
  ["function_call_result", "function_call_output"],
  ["computer_call_result", "computer_call_output"],
]);

export function hasSdkMarks(item: JsonObject): boolean {
  return "callId" in item || "providerData" in item || WIRE_TYPES.has(item.type) || item.type === "hosted_tool_call";
}

export function sdkItem(value: JsonObject, record: RecordRef, pointer: string, mode: TextPolicy): ListItem {
  const data = fieldsOf(value.providerData);
  const isWrapped = value.type === "hosted_tool_call" || value.type === "unknown";
  const type = isWrapped ? (textOf(data.type) ?? "unknown") : (WIRE_TYPES.get(value.type) ?? value.type);
  const sendsInnerId = "id" in data && (value.type === "unknown" || String(type).startsWith("mcp_"));
  const callIdKey = "callId" in value ? "callId" : "call_id" in value ? "call_id" : "providerData/call_id";
  const wire = {
    ...value,
    type,
    id: sendsInnerId ? data.id : value.id,
    call_id: value.callId ?? value.call_id ?? data.call_id,
    encrypted_content: value.encrypted_content ?? data.encrypted_content ?? data.encryptedContent,
    execution: value.execution ?? data.execution,
  };

  const source: ListSource = { record };
  if (sendsInnerId ? "id" in value : "id" in data) source.idCopies = [sendsInnerId ? "id" : "providerData/id"];
  source.callReferences = [
    { pointer: "/caller/callerId", callId: fieldsOf(value.caller).callerId },
    { pointer: "/providerData/call_id", callId: data.call_id },
  ].filter(({ callId }) => callId);
  const fields = wireFields(wire, record, pointer, RAW_ENDPOINT, mode);
  const idKey = sendsInnerId ? "providerData/id" : "id";
  // The SDK drops a call that has no result, and can be set to save reasoning without IDs.
  const item = createItem({ ...withOptionalId(fields), idKey, callIdKey, needsNoOutput: true }, source);
  // Chat Completions models get a stand-in ID from the SDK, and their calls keep a `function`.
  if (/^(FAKE_ID$|chatcmpl-)/.test(textOf(value.id) ?? "") || isObject(data.function)) item.protocol = "unknown";
  return item;
}

/** The SDK saves calls without their ID, so one item of a response must speak for all, and for their results. */
export function spreadProtocol(items: readonly ListItem[]): void {
  const others = new Set(items.filter(({ protocol }) => protocol !== "responses").map(({ response }) => response));
  for (const item of items) if (others.has((item.answers ?? item).response)) item.protocol = "unknown";
}

export const protocolOf = (items: readonly ListItem[]): ProtocolName =>
  items.findLast(({ isModelOutput }) => isModelOutput)?.protocol ?? "responses";
