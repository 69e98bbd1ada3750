// Items as the Responses API words them. Several hosts store them so.

import { attempt } from "../../common/errors.ts";
import { type JsonEdit, setOrRemove } from "../../json/edit.ts";
import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { Change } from "../../model/change.ts";
import { judgeCiphertext } from "../../model/ciphertext.ts";
import type { Endpoint, ItemFields, Quirks } from "../../model/item.ts";
import { addQuirks } from "../../model/item.ts";
import { isCompactionType, typeInfo } from "../../model/item-types.ts";
import { fieldPointer } from "../../model/pointers.ts";
import { sha256 } from "../../storage/digest.ts";
import type { RecordRef } from "../../storage/record.ts";

function wireType(item: JsonObject): string {
  return textOf(item.type) ?? ("role" in item ? "message" : "item_reference");
}

export function nameQuirks(toolName: unknown): Quirks | undefined {
  return typeof toolName === "string" && /^[\w-]{1,128}$/.test(toolName) ? undefined : { hasBadName: true };
}

/** Undefined for a call that is nested too deeply to be written out. */
export function callDigest(call: JsonObject): string | undefined {
  return attempt(() => sha256(JSON.stringify(call)));
}

export function holdsPlainReasoning(reasoning: JsonObject): boolean {
  return elementsOf(reasoning.content).some((part) => fieldsOf(part).type === "reasoning_text");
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
  if (type === "function_call") fields.quirks = nameQuirks(item.name);
  if (type === "reasoning" || isCompactionType(type)) fields.ciphertext = judgeCiphertext(item.encrypted_content);
  if (type === "reasoning" && holdsPlainReasoning(item)) addQuirks(fields, { hasPlainReasoning: true });
  return fields;
}

/** For hosts that store reasoning without an ID as a matter of course. */
export function withOptionalId(fields: ItemFields): ItemFields {
  if (fields.type === "reasoning") addQuirks(fields, { isIdOptional: true });
  return fields;
}

/** The edits for a change to the IDs of an item whose keys hold them directly. */
export function idEdits({ item, id, callId }: Change): JsonEdit[] {
  const edits: JsonEdit[] = [];
  if (id !== undefined) edits.push(setOrRemove(fieldPointer(item, "id"), id));
  if (callId !== undefined) edits.push({ op: "set", pointer: fieldPointer(item, "callId"), value: callId });
  return edits;
}
