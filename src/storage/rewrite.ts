// Turns record edits and mended lines into splices of one file.
import { StoreError } from "../common/errors.ts";
import { editBytes } from "../json/edit-bytes.ts";
import type { RecordEdit, RecordRef } from "./record.ts";
import { type Damage, rejoined } from "./salvage.ts";
import type { Splice } from "./splice.ts";

export interface FileChanges {
  /** At most one for each record. */
  edits: RecordEdit[];
  /** Every damaged line, and those among them to mend. */
  damages: readonly Damage[];
  mends: readonly Damage[];
  /** Pad with spaces, so that every line starts at the offset that it had. */
  keepsOffsets: boolean;
}

const NOTHING = Buffer.alloc(0);
const eolOf = (ref: RecordRef): string => (ref.eolLength === 2 ? "\r\n" : "\n");

export function splicesFor({ edits, damages, mends, keepsOffsets }: FileChanges): Splice[] {
  const splitStarts = new Set(damages.filter(({ kind }) => kind === "split").map(({ place }) => place.start));
  const editedStarts = new Set(edits.map(({ record }) => record.start));
  const rejoinOnly = mends.filter(({ kind, place }) => kind === "split" && !editedStarts.has(place.start));
  return [...edits, ...rejoinOnly.map(({ place }) => ({ record: place }))]
    .map((edit) => recordSplice(edit, splitStarts.has(edit.record.start), keepsOffsets))
    .concat(mends.filter(({ kind }) => kind !== "split").flatMap((damage) => gapSplices(damage, keepsOffsets)));
}

function recordSplice(edit: RecordEdit, isSplit: boolean, keepsOffsets: boolean): Splice {
  const { record, edits = [], removeLine, append = [] } = edit;
  if (removeLine && append.length === 0)
    return { start: record.start, end: record.end + record.eolLength, rewrite: () => NOTHING };
  return {
    start: record.start,
    end: record.end,
    rewrite(old) {
      const added = append.map((value) => JSON.stringify(value)).join(eolOf(record));
      if (removeLine) return Buffer.from(added);
      const edited = editBytes(isSplit ? rejoined(old) : old, edits);
      const result = added ? Buffer.concat([edited, Buffer.from(eolOf(record) + added)]) : edited;
      return keepsOffsets ? padded(result, old.length, record) : result;
    },
  };
}

function padded(bytes: Buffer, length: number, record: RecordRef): Buffer {
  let end = bytes.length;
  // The padding of an earlier repair is room for this one.
  while (end > length && bytes[end - 1] === 0x20) end -= 1;
  if (end > length)
    throw new StoreError(
      `the repair of line ${record.line} does not fit, and this format's lines must keep their length`,
    );
  return Buffer.concat([bytes.subarray(0, end), Buffer.alloc(length - end, " ")]);
}

/** Clears what lies around a damaged line's whole records, and gives each of them a line of its own. */
function gapSplices({ place, records }: Damage, keepsOffsets: boolean): Splice[] {
  const lineEnd = place.end + (records.length === 0 && !keepsOffsets ? place.eolLength : 0);
  const starts = [place.start, ...records.map(({ end }) => end)];
  return starts
    .map((start, index): Splice => {
      const separator = Buffer.from(index > 0 && index < records.length ? eolOf(place) : "");
      const end = records[index]?.start ?? lineEnd;
      return { start, end, rewrite: (old) => (keepsOffsets ? Buffer.alloc(old.length, " ") : separator) };
    })
    .filter(({ start, end }, index) => start < end || (index > 0 && index < records.length));
}

/** Records that share a line, or a record over several lines, cannot be set right without moving offsets. */
export function mendKeepsOffsets({ kind, records }: Damage): boolean {
  return kind !== "split" && records.length <= 1;
}
