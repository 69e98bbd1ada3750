import { addPart, addText, isBlankText, type TextPolicy } from "../../model/content.ts";
import { addFacts, createItem } from "../../model/item.ts";
import type { Location, Message } from "./conversation.ts";
import { addFile, addPiece, type Outline, type PartItem, type PartSource } from "./item.ts";

/** The text of these files is in a part of its own. */
const INLINED = new Set<unknown>(["text/plain", "application/x-directory"]);

/** One item for a user message, or none if it sends nothing. Early versions send empty text, later ones drop it. */
export function promptItems(
  message: Message,
  outline: Outline,
  policy: TextPolicy,
  sendsEmptyText: boolean,
): PartItem[] {
  const { record, pointer } = message.at;
  const source: PartSource = { message: outline, parts: [], namespace: undefined, isHostsOwn: true };
  const item = createItem({ kind: "prompt", place: record, pointer }, source);
  const blanks = new Map<string, Location>();
  for (const [index, { value, at }] of message.parts.entries()) {
    const { type, text } = value;
    const key = `${pointer}/parts/${index}`;
    if (type === "text" && !value.ignored && (text !== "" || sendsEmptyText)) {
      if (isBlankText(text)) blanks.set(key, at);
      else addText(item, text, value.synthetic ? { keepsText: false } : policy);
      source.isHostsOwn &&= value.synthetic === true;
    } else if (type === "file" && !INLINED.has(value.mime)) {
      addFile(item, key, at, value);
      source.isHostsOwn = false;
    } else if (type !== "compaction" && type !== "subtask") continue;
    source.parts.push(at);
  }
  if (source.parts.length === 0) return [];
  if (blanks.size === source.parts.length) addFacts(item, { isBlank: true });
  else
    for (const [key, at] of blanks) {
      addPart(item, { kind: "blank", pointer: key, size: 0 });
      addPiece(item, key, { at });
    }
  return [item];
}
