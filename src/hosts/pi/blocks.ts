// The content blocks of an assistant message, as replay items.

import { elementsOf, fieldsOf, isObject, type JsonObject, parseJson, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { setToolName } from "../../model/content.ts";
import { endpointOf } from "../../model/endpoint.ts";
import type { ItemFields } from "../../model/item.ts";
import { addFacts, createItem } from "../../model/item.ts";
import { judgeCiphertext } from "../../protocols/responses/ciphertext.ts";
import { holdsPlainReasoning } from "../../protocols/responses/read-item.ts";
import type { UnknownShapes } from "../unknown-shapes.ts";
import { type Entry, type PiItem, type PiSource, piSource, splitToolId } from "./entry.ts";

export interface BlockContext {
  /** Where the blocks are stored, and the message that they speak for. These differ in a content edit. */
  entry: Entry;
  message: Entry;
  separator: RegExp;
  unknown: UnknownShapes;
  mode: TextPolicy;
}

/** Shared by all messages, since a long session would otherwise hold each of them many thousand times. */
const MESSAGE_POINTERS = Array.from({ length: 16 }, (_, index) => `/message/content/${index}`);

export function blockPointer({ kind }: Entry, index: number): string {
  return kind === "content-edit"
    ? `/replacement/content/${index}`
    : (MESSAGE_POINTERS[index] ?? `/message/content/${index}`);
}

export function blockItems(content: unknown, { entry, message, separator, unknown, mode }: BlockContext): PiItem[] {
  const endpoint = endpointOf(message.model?.provider);
  const protocol = message.isResponses ? "responses" : "unknown";
  const items: PiItem[] = [];
  function add(index: number, form: PiSource["form"]): PiItem {
    const fields: ItemFields = {
      kind: "text",
      place: entry.ref,
      pointer: blockPointer(entry, index),
      endpoint,
      protocol,
      isModelOutput: true,
    };
    const item = createItem(fields, piSource(entry, form));
    items.push(item);
    return item;
  }
  elementsOf(content).forEach((element, index) => {
    const block = fieldsOf(element);
    if (block.type === "text") readText(add(index, "bare-text"), block);
    else if (block.type === "toolCall") readCall(add(index, "tool-call"), block, separator, mode);
    else if (!message.isResponses) return;
    else if (block.type !== "thinking") {
      unknown.add(block, entry.ref);
      // It is not judged, but a newer host may send it as the follower of the reasoning before it.
      Object.assign(add(index, "plain"), { kind: "unknown" });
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
  item.kind = "reasoning";
  item.idKey = "thinkingSignature";
  item.ciphertext = isObject(signature) ? judgeCiphertext(signature.encrypted_content) : "unreadable";
  item.id = fieldsOf(signature).id;
  if (holdsPlainReasoning(fieldsOf(signature))) addFacts(item, { hasPlainReasoning: true });
}

/** The signature always stays, because it holds the phase and keeps two texts from getting one made-up ID. */
function readText(item: PiItem, block: JsonObject): void {
  const signature = item.protocol === "responses" ? textOf(block.textSignature) : undefined;
  const parsed = fieldsOf(signature?.startsWith("{") ? parseJson(signature) : undefined);
  const isStructured = parsed.v === 1 && typeof parsed.id === "string";
  // Anything else is read as a bare ID.
  item.id = (isStructured ? parsed.id : signature) || undefined;
  item.idKey = "textSignature";
  item.idEdit = "rewrite";
  if (isStructured) item.source.form = "text";
}

function readCall(item: PiItem, block: JsonObject, separator: RegExp, mode: TextPolicy): void {
  const { callId, itemId } = splitToolId(textOf(block.id) ?? "", separator);
  item.kind = "call";
  if (itemId?.startsWith("ctc_")) item.type = "custom_tool_call";
  item.id = itemId;
  item.idEdit = "either";
  item.callId = callId;
  item.callIdKey = "id";
  // Every one of these hosts makes up a missing result.
  item.needsNoOutput = true;
  setToolName(item, block.name, mode);
  item.source.toolId = { callId, itemId, holders: [item] };
}
