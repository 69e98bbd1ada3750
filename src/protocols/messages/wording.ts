// The edits for a change to messages that are stored as Anthropic's API words them.
import type { JsonEdit } from "../../json/edit.ts";
import { type Replacement, UNKNOWN_RESULT } from "../../model/change.ts";
import type { ReplayItem } from "../../model/item.ts";
import type { Wording } from "../message-list.ts";
import { idEdits, partEdit } from "../responses/edits.ts";
import { editsAt } from "../wire.ts";

function replacementEdit({ kind, pointer }: ReplayItem, replacement: Replacement): JsonEdit {
  if (replacement.what === "media-type")
    return { op: "set", pointer: `${replacement.part.pointer}/source/media_type`, value: replacement.mediaType };
  if (replacement.what === "part") return partEdit(replacement, "text");
  const { note } = replacement;
  return kind === "call"
    ? { op: "set", pointer: `${pointer}/input`, value: { note } }
    : { op: "set", pointer: `${pointer}/content`, value: note };
}

export const MESSAGES_WORDING: Wording = {
  protocol: "messages",
  itemEdits: (change) =>
    idEdits(change).concat(change.replace?.map((each) => replacementEdit(change.item, each)) ?? []),
  unknownResult: (callId) => ({ type: "tool_result", tool_use_id: callId, content: UNKNOWN_RESULT }),
  place({ after, next, outputs }) {
    const into = (after.kind === "output" ? after : next)?.source.message;
    if (!into?.takesOutputs) {
      const { place, pointer } = after.source.message;
      return { edits: editsAt(place, [{ op: "insertAfter", pointer, value: { role: "user", content: outputs } }]) };
    }
    const edits = outputs.map(
      (value): JsonEdit =>
        after.kind === "output"
          ? { op: "insertAfter", pointer: after.pointer, value }
          : { op: "insertFirst", pointer: `${into.pointer}/content`, value },
    );
    return { edits: editsAt(into.place, edits), into };
  },
};
