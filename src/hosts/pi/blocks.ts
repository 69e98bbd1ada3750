// The content blocks of an assistant message, as replay items.
import { fieldsOf, isObject, type JsonObject, parseJson, textOf } from "../../json/value.ts";
import { addText, isBlankText, setArguments, setToolName } from "../../model/content.ts";
import { endpointOf } from "../../model/endpoint.ts";
import { addFacts, createItem, type Kind, type ProtocolName } from "../../model/item.ts";
import { judgeCiphertext } from "../../protocols/responses/ciphertext.ts";
import { holdsPlainReasoning } from "../../protocols/responses/read-item.ts";
import { blockPointer, contentPointer, type Reader } from "./content.ts";
import { type Entry, type Model, type PiItem, type PiSource, piSource, splitToolId } from "./entry.ts";
import { asBlock, removal } from "./flaws.ts";

const FIRST_BLOCK: readonly number[] = [0];

/** `entry` is where the blocks are stored, and `model` that of the message which they speak for. */
export function blockItems(content: unknown, entry: Entry, { provider, protocol }: Model, reader: Reader): PiItem[] {
  const list = contentPointer(entry);
  const endpoint = endpointOf(provider);
  const isResponses = protocol === "responses";
  const items: PiItem[] = [];
  function add(kind: Kind, form: PiSource["form"], pointer: string, idKey = "id"): PiItem {
    const fields = { kind, place: entry.ref, pointer, idKey, endpoint, protocol, isModelOutput: true };
    const item = createItem(fields, piSource(entry, form));
    items.push(item);
    return item;
  }
  reader.flaws.blocksOf(entry, content, list).forEach((element, index) => {
    const pointer = blockPointer(list, index);
    reader.flaws.checkBlock(entry, element, pointer);
    const block = fieldsOf(asBlock(element));
    if (block.type === "text") {
      if (protocol === "gemini" && block.textSignature) add("reasoning", "signature", pointer, "textSignature");
      // On the other protocols every one of these hosts leaves blank text out.
      if (isResponses || !isBlankText(block.text ?? ""))
        readText(add("text", "bare-text", pointer, "textSignature"), block, reader);
    } else if (block.type === "toolCall") {
      if (block.thoughtSignature && !isResponses) add("reasoning", "signature", pointer, "thoughtSignature");
      readCall(add("call", "tool-call", pointer), block, reader);
    } else if (block.type === "redactedThinking" || (block.type === "thinking" && block.redacted && !isResponses)) {
      if (!isResponses)
        readSignature(add("reasoning", "sealed-thinking", pointer), block.data ?? block.thinkingSignature);
    } else if (block.type === "thinking") {
      const isOdd = protocol === "messages" && typeof block.thinkingSignature !== "string";
      if (block.thinkingSignature && isOdd) reader.flaws.oddSignature(entry, `${pointer}/thinkingSignature`);
      else if (block.thinkingSignature) readThinking(add("reasoning", "thinking", pointer, "thinkingSignature"), block);
      if (!block.redacted) readThinkingText(block.thinking, index, entry, protocol, reader);
    } else if (isResponses && isObject(element)) {
      reader.unknown.add(block, entry.ref);
      // It is not judged, but a newer host may send it as the follower of the reasoning before it.
      add("unknown", "plain", pointer);
    }
  });
  // A copy has no spare capacity.
  return items.slice();
}

function readThinkingText(text: unknown, index: number, entry: Entry, protocol: ProtocolName, { flaws }: Reader): void {
  const pointer = blockPointer(contentPointer(entry), index);
  // A signature of Messages is of the text, so without that the block is of no use.
  if (typeof text !== "string" && protocol === "messages")
    flaws.add("no-thinking-text", entry, pointer, "thinking has lost its text", removal(pointer, "safe", "the block"));
  else if (typeof text !== "string") flaws.lacks("no-thinking-text", entry, `${pointer}/thinking`, "", "thinking text");
  else if (protocol === "responses" && !isBlankText(text))
    entry.thinkingBlocks = index === 0 ? FIRST_BLOCK : [...(entry.thinkingBlocks ?? []), index];
}

/** Only on Messages is a signature known to be checked. On Chat Completions it is mostly the name of a field. */
function readSignature(item: PiItem, signature: unknown): void {
  if (item.protocol !== "messages") return;
  if (!signature) item.ciphertext = "missing";
  else
    item.ciphertext =
      typeof signature !== "string" || judgeCiphertext(signature) === "redacted" ? "redacted" : "intact";
}

function readThinking(item: PiItem, block: JsonObject): void {
  if (item.protocol !== "responses") {
    readSignature(item, block.thinkingSignature);
    return;
  }
  const signature = parseJson(textOf(block.thinkingSignature) ?? "");
  item.ciphertext = isObject(signature) ? judgeCiphertext(signature.encrypted_content) : "unreadable";
  item.id = fieldsOf(signature).id;
  if (holdsPlainReasoning(fieldsOf(signature))) addFacts(item, { hasPlainReasoning: true });
}

/** The signature always stays, because it holds the phase and keeps two texts from getting one made-up ID. */
function readText(item: PiItem, block: JsonObject, { mode }: Reader): void {
  addText(item, block.text, mode);
  if (item.protocol !== "responses") return;
  const signature = textOf(block.textSignature);
  const parsed = fieldsOf(signature?.startsWith("{") ? parseJson(signature) : undefined);
  const isStructured = parsed.v === 1 && typeof parsed.id === "string";
  // Anything else is read as a bare ID.
  item.id = (isStructured ? parsed.id : signature) || undefined;
  item.idEdit = "rewrite";
  if (isStructured) item.source.form = "text";
}

function readCall(item: PiItem, block: JsonObject, { separator, mode, flaws }: Reader): void {
  const { entry } = item.source;
  const isResponses = item.protocol === "responses";
  const { callId, itemId } = splitToolId(textOf(block.id) ?? "", isResponses ? separator : undefined);
  if (itemId?.startsWith("ctc_")) item.type = "custom_tool_call";
  item.id = itemId;
  item.idEdit = "either";
  item.callId = callId;
  item.callIdKey = "id";
  // Every one of these hosts makes up a missing result.
  item.needsNoOutput = true;
  item.source.toolId = { callId, itemId, holders: [item] };
  setToolName(item, block.name, mode);
  // A row has no length of its own.
  setArguments(item, block.arguments ?? {}, mode, entry.ref.end - entry.ref.start || undefined);
  if (typeof block.id !== "string") flaws.lacks("no-result-id", entry, `${item.pointer}/id`, "", "call ID");
  if (typeof block.name !== "string") flaws.lacks("no-name", entry, `${item.pointer}/name`, "", "tool name");
  if ((block.arguments ?? null) !== null) return;
  const kind = block.arguments === null ? "null-arguments" : "no-arguments";
  flaws.lacks(kind, entry, `${item.pointer}/arguments`, {}, "argument list");
}
