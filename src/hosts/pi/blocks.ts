// The content blocks of an assistant message, as replay items.
import { endpointOf } from "../../replay/endpoint.ts";
import { createItem, type ItemFields } from "../../replay/item.ts";
import { elementsOf, fieldsOf, isObject, type JsonObject, parseJson, textOf } from "../../storage/json/value.ts";
import { isBadToolName, wireFields } from "../responses/wire-item.ts";
import type { UnknownShapes } from "../unknown-shapes.ts";
import { type Entry, type PiItem, type PiSource, splitToolId } from "./entry.ts";

export interface BlockContext {
  /** Where the blocks are stored, and the message that they speak for. These differ in a content edit. */
  entry: Entry;
  message: Entry;
  separator: RegExp;
  unknown: UnknownShapes;
}

export function blockItems(content: unknown, pointer: string, context: BlockContext): PiItem[] {
  const { entry, message } = context;
  const endpoint = endpointOf(message.model?.provider);
  const isForeign = !message.isResponses;
  const items: PiItem[] = [];
  for (const [index, element] of elementsOf(content).entries()) {
    const block = fieldsOf(element);
    const at = `${pointer}/${index}`;
    const fields: ItemFields = {
      type: "message",
      place: entry.ref,
      pointer: at,
      endpoint,
      isForeign,
      isModelOutput: true,
      salt: `:${entry.id}:${index}`,
    };
    if (block.type === "text") items.push(textItem(block, fields, entry));
    else if (block.type === "toolCall") items.push(callItem(block, fields, context));
    else if (isForeign) continue;
    else if (block.type !== "thinking") context.unknown.add(block, entry.ref);
    else {
      if (block.thinkingSignature) items.push(reasoningItem(block, fields, entry));
      if (!block.redacted && /\S/.test(textOf(block.thinking) ?? "")) {
        entry.thinkingPointers ??= [];
        entry.thinkingPointers.push(at);
      }
    }
  }
  return items;
}

function reasoningItem(block: JsonObject, fields: ItemFields, entry: Entry): PiItem {
  const signature = parseJson(textOf(block.thinkingSignature) ?? "");
  const source: PiSource = { entry, form: "thinking" };
  if ("openclawReasoningReplay" in block)
    source.alsoOnDrop = [{ op: "remove", pointer: `${fields.pointer}/openclawReasoningReplay` }];
  fields.type = "reasoning";
  fields.idKey = "thinkingSignature";
  if (isObject(signature)) {
    signature.type = "reasoning";
    const wire = wireFields(signature, entry.ref, fields.pointer, fields.endpoint);
    fields.id = wire.id;
    fields.ciphertext = wire.ciphertext;
    if (wire.hasPlainReasoning) fields.hasPlainReasoning = true;
  } else fields.ciphertext = "unreadable";
  return createItem(fields, source);
}

/** The signature always stays, because it holds the phase and keeps two texts from getting one made-up ID. */
function textItem(block: JsonObject, fields: ItemFields, entry: Entry): PiItem {
  const signature = fields.isForeign ? undefined : textOf(block.textSignature);
  const parsed = fieldsOf(signature?.startsWith("{") ? parseJson(signature) : undefined);
  const isStructured = parsed.v === 1 && typeof parsed.id === "string";
  // Anything else is read as a bare ID.
  fields.id = (isStructured ? parsed.id : signature) || undefined;
  fields.idKey = "textSignature";
  fields.idEdit = "rewrite";
  return createItem<PiSource>(fields, { entry, form: isStructured ? "text" : "bare-text" });
}

function callItem(block: JsonObject, fields: ItemFields, { entry, separator }: BlockContext): PiItem {
  const { callId, itemId } = splitToolId(textOf(block.id) ?? "", separator);
  fields.type = itemId?.startsWith("ctc_") ? "custom_tool_call" : "function_call";
  fields.id = itemId;
  fields.idEdit = "either";
  fields.callId = callId;
  fields.callIdKey = "id";
  // Every one of these hosts makes up a missing result.
  fields.needsNoOutput = true;
  if (isBadToolName(block.name)) fields.hasBadName = true;
  const item = createItem<PiSource>(fields, { entry, form: "tool-call" });
  item.source.toolId = { callId, itemId, holders: [item] };
  return item;
}
