// The content blocks of an assistant message, as replay items.

import { elementsOf, fieldsOf, isObject, type JsonObject, parseJson, textOf } from "../../json/value.ts";
import { judgeCiphertext } from "../../model/ciphertext.ts";
import { endpointOf } from "../../model/endpoint.ts";
import { addQuirks, createItem } from "../../model/item.ts";
import { holdsPlainReasoning, nameQuirks } from "../raw/wire-item.ts";
import type { UnknownShapes } from "../unknown-shapes.ts";
import { type Entry, type PiItem, type PiSource, piSource, splitToolId } from "./entry.ts";

export interface BlockContext {
  /** Where the blocks are stored, and the message that they speak for. These differ in a content edit. */
  entry: Entry;
  message: Entry;
  separator: RegExp;
  unknown: UnknownShapes;
}

/** Shared by all messages, since a long session would otherwise hold each of them many thousand times. */
const MESSAGE_POINTERS = Array.from({ length: 16 }, (_, index) => `/message/content/${index}`);

export function blockPointer({ kind }: Entry, index: number): string {
  return kind === "content-edit"
    ? `/replacement/content/${index}`
    : (MESSAGE_POINTERS[index] ?? `/message/content/${index}`);
}

export function blockItems(content: unknown, { entry, message, separator, unknown }: BlockContext): PiItem[] {
  const endpoint = endpointOf(message.model?.provider);
  const isForeign = !message.isResponses;
  const items: PiItem[] = [];
  function add(index: number, form: PiSource["form"]): PiItem {
    const fields = {
      type: "message",
      place: entry.ref,
      pointer: blockPointer(entry, index),
      endpoint,
      isForeign,
      isModelOutput: true,
    };
    const item = createItem(fields, piSource(entry, form));
    items.push(item);
    return item;
  }
  elementsOf(content).forEach((element, index) => {
    const block = fieldsOf(element);
    if (block.type === "text") readText(add(index, "bare-text"), block);
    else if (block.type === "toolCall") readCall(add(index, "tool-call"), block, separator);
    else if (isForeign) return;
    else if (block.type !== "thinking") {
      unknown.add(block, entry.ref);
      // It is not judged, but a newer host may send it as the follower of the reasoning before it.
      Object.assign(add(index, "plain"), { type: "unknown", isForeign: true });
    } else {
      if (block.thinkingSignature) readReasoning(add(index, "thinking"), block);
      if (!block.redacted && /\S/.test(textOf(block.thinking) ?? ""))
        entry.thinkingBlocks = entry.thinkingBlocks?.concat(index) ?? [index];
    }
  });
  // A copy has no spare capacity.
  return items.slice();
}

function readReasoning(item: PiItem, block: JsonObject): void {
  const signature = parseJson(textOf(block.thinkingSignature) ?? "");
  item.type = "reasoning";
  item.idKey = "thinkingSignature";
  item.ciphertext = isObject(signature) ? judgeCiphertext(signature.encrypted_content) : "unreadable";
  item.id = fieldsOf(signature).id;
  if (holdsPlainReasoning(fieldsOf(signature))) addQuirks(item, { hasPlainReasoning: true });
}

/** The signature always stays, because it holds the phase and keeps two texts from getting one made-up ID. */
function readText(item: PiItem, block: JsonObject): void {
  const signature = item.isForeign ? undefined : textOf(block.textSignature);
  const parsed = fieldsOf(signature?.startsWith("{") ? parseJson(signature) : undefined);
  const isStructured = parsed.v === 1 && typeof parsed.id === "string";
  // Anything else is read as a bare ID.
  item.id = (isStructured ? parsed.id : signature) || undefined;
  item.idKey = "textSignature";
  item.idEdit = "rewrite";
  if (isStructured) item.source.form = "text";
}

function readCall(item: PiItem, block: JsonObject, separator: RegExp): void {
  const { callId, itemId } = splitToolId(textOf(block.id) ?? "", separator);
  item.type = itemId?.startsWith("ctc_") ? "custom_tool_call" : "function_call";
  item.id = itemId;
  item.idEdit = "either";
  item.callId = callId;
  item.callIdKey = "id";
  // Every one of these hosts makes up a missing result.
  item.needsNoOutput = true;
  item.quirks = nameQuirks(block.name) ?? item.quirks;
  item.source.toolId = { callId, itemId, holders: [item] };
}
