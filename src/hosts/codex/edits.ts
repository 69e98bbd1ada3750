import type { JsonEdit } from "../../json/edit.ts";
import type { Change } from "../../model/change.ts";
import { idEdits } from "../../protocols/responses/edits.ts";
import type { RecordEdit } from "../../storage/record.ts";
import type { CodexItem } from "./item.ts";

/** A line cannot be removed or blanked, so it becomes an event that says nothing, with its timestamp and ordinal. */
const TO_FILLER: JsonEdit[] = [
  { op: "set", pointer: "/type", value: "event_msg" },
  { op: "set", pointer: "/payload", value: { type: "token_count", info: null } },
  { op: "remove", pointer: "/metadata" },
];

function dropEdits({ source, pointer }: CodexItem): JsonEdit[] {
  if (source.form === "line") return TO_FILLER;
  if (source.form === "bare-line") return [{ op: "set", pointer, value: { record_type: "state" } }];
  // If the two arrays differ in length, Codex ignores the compaction.
  const twin =
    source.form === "compacted" ? [] : [pointer.replace("replacement_history", "replacement_history_metadata")];
  return [pointer, ...twin].map((each) => ({ op: "remove", pointer: each }));
}

export function rolloutEdits(changes: readonly Change<CodexItem>[]): RecordEdit[] {
  return changes.map((change) => {
    const { item, callId } = change;
    const needsRoom = callId !== undefined && callId.length > String(item.callId).length;
    const edits = change.drop
      ? dropEdits(item)
      : idEdits(needsRoom && item.id !== undefined ? { ...change, id: null } : change);
    return { record: item.source.record, edits };
  });
}
