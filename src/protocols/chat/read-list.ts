// Messages as Chat Completions words them.
import { elementsOf, fieldsOf, isObject, type JsonObject } from "../../json/value.ts";
import { addImage, addPart, addText, setArgumentText, setToolName, type TextPolicy } from "../../model/content.ts";
import { createItem, type Kind } from "../../model/item.ts";
import type { ReplayTraits } from "../../model/replay.ts";
import { type Message, type MessageItem, messageReplay } from "../message-list.ts";
import { type Slot, WIRE_ENDPOINT, type WireReplay } from "../wire.ts";
import { CHAT_WORDING } from "./wording.ts";

/** Reasoning that a server checks. Plain `reasoning_content` is left alone: some servers insist on getting it back. */
const SIGNED_REASONING = ["reasoning_opaque", "reasoning_details", "thinking_blocks"];

function readContent(item: MessageItem, content: unknown, policy: TextPolicy): void {
  addText(item, content, policy);
  for (const [index, part] of elementsOf(content).map(fieldsOf).entries()) {
    addText(item, part.text, policy);
    addImage(item, `${item.pointer}/content/${index}`, fieldsOf(part.image_url).url);
  }
}

function readCall(item: MessageItem, call: JsonObject, policy: TextPolicy): void {
  item.callId = call.id;
  item.source.value = call;
  const { name, input, arguments: text } = fieldsOf(call.custom ?? call.function);
  setToolName(item, name, policy);
  if (isObject(call.custom)) {
    item.type = "custom";
    addText(item, input, policy);
  } else setArgumentText(item, text, policy, text !== "");
}

function readMessage({ value, place, pointer }: Slot, response: number, policy: TextPolicy): MessageItem[] {
  const message: Message = { place, pointer, items: [] };
  const { role, content, tool_calls: calls } = value;
  const isModelOutput = role === "assistant";
  function add(kind: Kind, at: string, pieces: string[]): MessageItem {
    const callIdKey = kind === "call" ? "id" : "tool_call_id";
    const item = createItem(
      { kind, protocol: "chat", place, pointer: at, isModelOutput, response, endpoint: WIRE_ENDPOINT, callIdKey },
      { message, pieces },
    );
    message.items.push(item);
    return item;
  }
  if (!isModelOutput) {
    const item = add(role === "tool" ? "output" : "prompt", pointer, []);
    readContent(item, content, policy);
    if (role === "tool") [item.callId, item.source.value] = [value.tool_call_id, value];
    return message.items;
  }
  const signed = SIGNED_REASONING.filter((key) => value[key]).map((key) => `${pointer}/${key}`);
  if (signed[0]) add("reasoning", signed[0], signed);
  if (elementsOf(calls).length === 0 || (Array.isArray(content) ? content.length > 0 : content)) {
    const text = add("text", pointer, []);
    readContent(text, content, policy);
    if (Array.isArray(calls) && calls.length === 0) {
      addPart(text, { kind: "empty-calls", pointer: `${pointer}/tool_calls`, size: 0 });
      text.source.lacksContent = (content ?? null) === null;
    }
  }
  for (const [index, call] of elementsOf(calls).entries()) {
    const at = `${pointer}/tool_calls/${index}`;
    readCall(add("call", at, [at]), fieldsOf(call), policy);
  }
  return message.items;
}

export function readChat(slots: Iterable<Slot>, policy: TextPolicy, traits: Partial<ReplayTraits>): WireReplay {
  const items = Array.from(slots, (slot, index) => readMessage(slot, index, policy)).flat();
  return messageReplay(items, CHAT_WORDING, traits);
}
