// Items as the Responses API words them. Several hosts store them so.
import type { Change } from "../../replay/change.ts";
import { judgeCiphertext } from "../../replay/ciphertext.ts";
import type { Endpoint, ItemFields } from "../../replay/item.ts";
import { isKnownType, typeInfo } from "../../replay/item-types.ts";
import { type JsonEdit, setOrRemove } from "../../storage/json/edit.ts";
import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../storage/json/value.ts";
import type { RecordRef } from "../../storage/record.ts";

export function wireType(item: JsonObject): string {
  return textOf(item.type) ?? ("role" in item ? "message" : "item_reference");
}

export function isBadToolName(name: unknown): boolean {
  return typeof name !== "string" || !/^[\w-]{1,128}$/.test(name);
}

export function wireFields(item: JsonObject, place: RecordRef, pointer: string, endpoint: Endpoint): ItemFields {
  const type = wireType(item);
  const { idEdit, call, output, isInput } = typeInfo(type);
  const isModelOutput = type === "message" ? item.role === "assistant" : !output && !isInput;
  const fields: ItemFields = { type, place, pointer, endpoint, isModelOutput, id: item.id, idEdit };
  // A search that the server ran has its result inside.
  if ((call || output) && item.execution !== "server") fields.callId = item.call_id;
  if (type === "local_shell_call_output") {
    fields.id = undefined;
    fields.callId = item.call_id ?? item.id;
    fields.callIdKey = item.call_id === undefined || item.call_id === null ? "id" : "call_id";
  }
  if (item.async === true) fields.needsNoOutput = true;
  if (type === "function_call" && isBadToolName(item.name)) fields.hasBadName = true;
  if (type === "reasoning" || (isKnownType(type) && type.endsWith("compaction")))
    fields.ciphertext = judgeCiphertext(item.encrypted_content);
  if (type === "reasoning" && elementsOf(item.content).some((part) => fieldsOf(part).type === "reasoning_text"))
    fields.hasPlainReasoning = true;
  return fields;
}

/** The edits for a change to the IDs of an item whose keys hold them directly. */
export function idEdits({ item, id, callId }: Change): JsonEdit[] {
  const edits: JsonEdit[] = [];
  if (id !== undefined) edits.push(setOrRemove(`${item.pointer}/${item.idKey}`, id));
  if (callId !== undefined) edits.push({ op: "set", pointer: `${item.pointer}/${item.callIdKey}`, value: callId });
  return edits;
}
