// What one file holds after its edits and mends.
import { bomLength } from "../json/parse.ts";
import { linesOf } from "./lines.ts";
import { type FileEdit, type RecordEdit, recordKey } from "./record.ts";
import { type LineLayout, recordSplices, toBytes } from "./record-splices.ts";
import type { Damage } from "./salvage.ts";
import { type ByteSource, firstBytes } from "./source.ts";
import { type Splice, spliced } from "./splice.ts";

export interface FileChanges {
  /** By `recordKey`. */
  records: Map<string, RecordEdit>;
  fileEdits: FileEdit[];
  /** Every damaged line, and those among them to mend. */
  damages: readonly Damage[];
  mends: readonly Damage[];
  keepsOffsets: boolean;
}

export function rewritten(source: ByteSource, changes: FileChanges): ByteSource {
  const { records, fileEdits, damages, keepsOffsets } = changes;
  const layout: LineLayout = {
    keepsOffsets,
    splitStarts: new Set(damages.filter(({ kind }) => kind === "split").map(({ place }) => place.start)),
    eolOf: ({ eolLength }) => (eolLength === 0 ? eolOfFile(source) : eolLength === 2 ? "\r\n" : "\n"),
  };
  // A damaged line that an edit takes as a whole needs no mend of its own.
  const mends = changes.mends.filter(({ place }) => !records.has(recordKey(place)));
  for (const { kind, place } of mends) if (kind === "split") records.set(recordKey(place), { record: place });
  const splices = recordSplices(source, records, layout).concat(
    mends.flatMap((damage) => (damage.kind === "split" ? [] : gapSplices(damage, layout))),
  );
  if (fileEdits.some(({ op }) => op === "removeBom"))
    splices.push({ start: 0, end: bomLength(firstBytes(source, 3)), rewrite: () => Buffer.alloc(0) });

  const added = fileEdits.flatMap((edit) => (edit.op === "appendLines" ? edit.values : []));
  const size = fileEdits.reduce(
    (least, edit) => (edit.op === "truncateAfter" ? Math.min(least, edit.record.end + edit.record.eolLength) : least),
    Number.POSITIVE_INFINITY,
  );
  if (added.length === 0 && size === Number.POSITIVE_INFINITY) return spliced(source, splices);
  const kept = splices.filter(({ end }) => end <= size);
  return withLinesAtEnd(spliced(upTo(source, size), kept), added, eolOfFile(source));
}

function eolOfFile(source: ByteSource): string {
  const [first] = linesOf("", source);
  return first?.ref.eolLength === 2 ? "\r\n" : "\n";
}

function upTo(source: ByteSource, size: number): ByteSource {
  return function* () {
    let left = size;
    for (const chunk of source()) {
      yield chunk.subarray(0, Math.min(left, chunk.length));
      left -= chunk.length;
      if (left <= 0) return;
    }
  };
}

/** The last line gets an end if it has none, so that nothing is ever glued to it. */
function withLinesAtEnd(source: ByteSource, values: readonly unknown[], eol: string): ByteSource {
  return function* () {
    let isLineOpen = false;
    for (const chunk of source()) {
      if (chunk.length > bomLength(chunk)) isLineOpen = chunk.at(-1) !== 0x0a;
      yield chunk;
    }
    if (isLineOpen) yield Buffer.from(eol);
    yield Buffer.concat(values.flatMap((value) => [toBytes(value), Buffer.from(eol)]));
  };
}

/** Clears what lies around a damaged line's whole records, and gives each of them a line of its own. */
function gapSplices({ place, records }: Damage, { keepsOffsets, eolOf }: LineLayout): Splice[] {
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
