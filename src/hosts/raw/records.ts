import type { WireEdit, WireReplay } from "../../protocols/wire.ts";
import type { RecordEdit, RecordRef } from "../../storage/record.ts";
import type { StoredReplay } from "../session.ts";

function recordEdit({ place, edit }: WireEdit): RecordEdit {
  const record = place as RecordRef;
  if (edit.pointer === "" && edit.op === "remove") return { record, remove: true };
  if (edit.pointer === "" && edit.op === "insertAfter") return { record, append: [edit.value] };
  return { record, edits: [edit] };
}

/** For a replay whose places are records of a file. */
export function inRecords(replay: WireReplay): StoredReplay {
  return { ...replay, editsFor: (changes) => replay.wireEdits(changes).map(recordEdit) };
}
