// Messages as Anthropic's API words them.
import { elementsOf, fieldsOf, type JsonObject } from "../../json/value.ts";
import {
  addImage,
  addPart,
  addText,
  isBlankText,
  setArguments,
  setToolName,
  type TextPolicy,
} from "../../model/content.ts";
import { addFacts, createItem, type Kind } from "../../model/item.ts";
import type { ReplayTraits } from "../../model/replay.ts";
import { type Message, type MessageItem, messageReplay } from "../message-list.ts";
import { numberResponses } from "../pairing.ts";
import { judgeCiphertext } from "../responses/ciphertext.ts";
import { type Slot, WIRE_ENDPOINT, type WireReplay } from "../wire.ts";
import { MESSAGES_WORDING } from "./wording.ts";

const KINDS = new Map<unknown, Kind>([
  ["text", "text"],
  ["thinking", "reasoning"],
  ["redacted_thinking", "reasoning"],
  ["tool_use", "call"],
]);

function newItem(kind: Kind, message: Message, pointer: string, isModelOutput: boolean): MessageItem {
  const { place } = message;
  const callIdKey = kind === "call" ? "id" : "tool_use_id";
  const item = createItem(
    { kind, protocol: "messages", place, pointer, isModelOutput, endpoint: WIRE_ENDPOINT, callIdKey },
    { message, pieces: pointer === message.pointer ? [] : [pointer] },
  );
  message.items.push(item);
  return item;
}

const isBlankBlock = ({ type, text }: JsonObject): boolean => type === "text" && isBlankText(text ?? "");

function readBlock(item: MessageItem, block: JsonObject, pointer: string, policy: TextPolicy): void {
  const source = fieldsOf(block.source);
  addText(item, block.text, policy);
  if (isBlankBlock(block)) addPart(item, { kind: "blank", pointer, size: 0 });
  if (block.type === "image" && source.type === "base64") addImage(item, pointer, source.data, source.media_type);
}

function readResult(item: MessageItem, block: JsonObject, policy: TextPolicy): void {
  item.callId = block.tool_use_id;
  item.source.value = block;
  addText(item, block.content, policy);
  const inner = elementsOf(block.content).map(fieldsOf);
  for (const [index, each] of inner.entries()) readBlock(item, each, `${item.pointer}/content/${index}`, policy);
  const isEmpty = typeof block.content === "string" ? block.content === "" : inner.every(isBlankBlock);
  if (block.is_error === true && isEmpty) addFacts(item, { isBlank: true });
}

function readAnswer(message: Message, blocks: JsonObject[], policy: TextPolicy): void {
  for (const [index, block] of blocks.entries()) {
    const item = newItem(KINDS.get(block.type) ?? "other", message, `${message.pointer}/content/${index}`, true);
    addText(item, block.text, policy);
    if (isBlankBlock(block)) addFacts(item, { isBlank: true });
    if (item.kind === "reasoning") item.ciphertext = judgeCiphertext(block.signature ?? block.data);
    if (item.kind !== "call") continue;
    item.callId = block.id;
    item.source.value = block;
    setToolName(item, block.name, policy);
    setArguments(item, block.input, policy);
  }
}

/** Each result is an item. The other blocks make one prompt, which stands where the first of them does. */
function readPrompt(message: Message, blocks: JsonObject[], policy: TextPolicy): void {
  let prompt: MessageItem | undefined;
  for (const [index, block] of blocks.entries()) {
    const pointer = `${message.pointer}/content/${index}`;
    if (block.type === "tool_result") {
      readResult(newItem("output", message, pointer, false), block, policy);
      continue;
    }
    if (prompt) prompt.source.pieces.push(pointer);
    prompt ??= newItem("prompt", message, pointer, false);
    readBlock(prompt, block, pointer, policy);
  }
  const isBlank = blocks.every((block) => block.type === "tool_result" || isBlankBlock(block));
  if (prompt && isBlank) addFacts(prompt, { isBlank });
}

function readMessage({ value: { role, content }, place, pointer }: Slot, policy: TextPolicy): MessageItem[] {
  const isAnswer = role === "assistant";
  const message: Message = { place, pointer, items: [], takesOutputs: role === "user" && Array.isArray(content) };
  const blocks = elementsOf(content).map(fieldsOf);
  if (blocks.length > 0) (isAnswer ? readAnswer : readPrompt)(message, blocks, policy);
  else {
    const item = newItem(isAnswer ? "text" : "prompt", message, pointer, isAnswer);
    addText(item, content, policy);
    if (typeof content !== "string" || isBlankText(content)) addFacts(item, { isBlank: true });
  }
  return message.items;
}

/** Other makers' models speak this protocol too, and want their unsigned thinking back. */
const signsThinking = (model: unknown): boolean => typeof model !== "string" || /claude|opus|sonnet|haiku/i.test(model);

export function readMessages(
  slots: Iterable<Slot>,
  policy: TextPolicy,
  traits: Partial<ReplayTraits>,
  model?: unknown,
): WireReplay {
  const items = Array.from(slots, (slot) => readMessage(slot, policy)).flat();
  numberResponses(items);
  if (!signsThinking(model)) for (const item of items) item.ciphertext &&= "intact";
  const last = items.at(-1);
  // The last message may be an empty start of the answer.
  if (last?.isModelOutput && last.size === 0 && last.source.pieces.length === 0) addFacts(last, { isBlank: false });
  // Without its last prompt, a request would ask the model to go on with its own last answer.
  const isNeeded = last?.kind === "prompt" && items.at(-2)?.isModelOutput !== false;
  const allows: ReplayTraits["allows"] = ({ item, drop }) => !(drop && isNeeded && item.index === last.index);
  return messageReplay(items, MESSAGES_WORDING, { ...traits, allows });
}
