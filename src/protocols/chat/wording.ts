// The edits for a change to messages that are stored as Chat Completions words them.
import type { JsonEdit } from "../../json/edit.ts";
import { type Replacement, UNKNOWN_RESULT } from "../../model/change.ts";
import { isCall, isReasoning } from "../../model/item.ts";
import type { MessageItem, Wording } from "../message-list.ts";
import { idEdits, partEdit } from "../responses/edits.ts";
import { editsAt } from "../wire.ts";

function replacementEdits({ kind, type, pointer, source }: MessageItem, replacement: Replacement): JsonEdit[] {
  // This protocol states no rule on media types, so none is ever corrected.
  if (replacement.what === "media-type") return [];
  const set = (key: string, value: string): JsonEdit => ({ op: "set", pointer: `${pointer}/${key}`, value });
  if (replacement.what === "part")
    return source.lacksContent ? [partEdit(replacement, "text"), set("content", "")] : [partEdit(replacement, "text")];
  const { note } = replacement;
  if (kind !== "call") return [set("content", note)];
  return [type === "custom" ? set("custom/input", note) : set("function/arguments", JSON.stringify({ note }))];
}

export const CHAT_WORDING: Wording = {
  protocol: "chat",
  itemEdits: (change) =>
    idEdits(change).concat(change.replace?.flatMap((each) => replacementEdits(change.item, each)) ?? []),
  unknownResult: (callId) => ({ role: "tool", tool_call_id: callId, content: UNKNOWN_RESULT }),
  place({ after, outputs }) {
    const { place, pointer } = after.source.message;
    const edits = outputs.map((value): JsonEdit => ({ op: "insertAfter", pointer, value }));
    return { edits: editsAt(place, edits) };
  },
  needsCompany: isReasoning,
  tidy({ items, pointer }, leaving) {
    const calls = items.filter(isCall);
    const isListEmptied = calls.length > 0 && calls.every((call) => leaving.has(call));
    return isListEmptied ? [{ op: "remove", pointer: `${pointer}/tool_calls` }] : [];
  },
};
