// Turns the edits of a file's records into splices.
import { StoreError } from "../common/errors.ts";
import { groupBy } from "../common/group-by.ts";
import { editBytes } from "../json/edit-bytes.ts";
import { type RecordEdit, type RecordRef, recordKey } from "./record.ts";
import { rejoined } from "./salvage.ts";
import type { ByteSource } from "./source.ts";
import { type Splice, spliced } from "./splice.ts";

export interface LineLayout {
  /** Pad with spaces, so that every line starts at the offset that it had. */
  keepsOffsets: boolean;
  /** Where the records begin that a raw newline has split. */
  splitStarts: ReadonlySet<number>;
  eolOf(record: RecordRef): string;
}

const NOTHING = Buffer.alloc(0);
export const toBytes = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));

/** A record's JSON after an edit. `stored` is not called if the edit replaces it. */
export function editedRecord({ replaceWith, edits = [] }: RecordEdit, stored: () => Buffer): Buffer {
  const bytes = replaceWith === undefined ? stored() : toBytes(replaceWith);
  return edits.length > 0 ? editBytes(bytes, edits) : bytes;
}

/** A line may move up, past where the stream has been, so those that move are read in a pass of their own. */
function readMoved(source: ByteSource, moves: readonly RecordEdit[]): Map<RecordEdit, Buffer> {
  const stored = new Map<RecordEdit, Buffer>();
  const keep = (edit: RecordEdit, old: Buffer): Buffer => {
    stored.set(edit, old);
    return NOTHING;
  };
  const splices = moves.map((edit): Splice => ({ ...edit.record, rewrite: (old) => keep(edit, old) }));
  for (const _ of moves.length > 0 ? spliced(source, splices)() : []);
  return stored;
}

/** Takes the edits by `recordKey`. It adds an empty one for each line that another moves to. */
export function recordSplices(source: ByteSource, edits: Map<string, RecordEdit>, layout: LineLayout): Splice[] {
  const moves = [...edits.values()].filter(({ moveAfter }) => moveAfter);
  const arrivals = groupBy(moves, ({ record, moveAfter = record, mayResize = false }) => {
    const key = recordKey(moveAfter);
    if (!edits.has(key)) edits.set(key, { record: moveAfter, mayResize });
    return key;
  });
  const moved = readMoved(source, moves);
  const followersOf = ({ record }: RecordEdit): RecordEdit[] => arrivals.get(recordKey(record)) ?? [];

  /** The lines that stand where a record stood: its own, those that move to it, and the new ones. */
  function linesAt(first: RecordEdit, old: Buffer): Buffer[] {
    const lines: Buffer[] = [];
    const waiting: (RecordEdit | Buffer)[] = [first];
    for (let next = waiting.pop(); next; next = waiting.pop()) {
      if (Buffer.isBuffer(next)) lines.push(next);
      else {
        const { record, remove, prepend = [], append = [] } = next;
        const stored = moved.get(next) ?? old;
        const whole = (): Buffer => (layout.splitStarts.has(record.start) ? rejoined(stored) : stored);
        const own = remove ? [] : [editedRecord(next, whole)];
        const parts = [...prepend.map(toBytes), ...own, ...followersOf(next), ...append.map(toBytes)];
        for (const part of parts.reverse()) waiting.push(part);
      }
    }
    return lines;
  }

  refuseCircles(edits, moves);
  return Array.from(edits.values(), (edit): Splice => {
    const { record, remove, prepend, append, moveAfter } = edit;
    const keepsLength = layout.keepsOffsets && !edit.mayResize;
    if (moveAfter || (remove && !prepend?.length && !append?.length && followersOf(edit).length === 0)) {
      if (keepsLength) throw doesNotFit(record);
      return { start: record.start, end: record.end + record.eolLength, rewrite: () => NOTHING };
    }
    const rewrite = (old: Buffer): Buffer => {
      const [first = NOTHING, ...more] = linesAt(edit, old);
      const rest = more.flatMap((line) => [Buffer.from(layout.eolOf(record)), line]);
      const result = rest.length > 0 ? Buffer.concat([first, ...rest]) : first;
      return keepsLength ? padded(result, old.length + (edit.growBy ?? 0), record) : result;
    };
    return { start: record.start, end: record.end, rewrite };
  });
}

/** Lines that each move to after the other would all be lost. */
function refuseCircles(edits: ReadonlyMap<string, RecordEdit>, moves: readonly RecordEdit[]): void {
  const reachedFrom = new Map<RecordEdit, RecordEdit>();
  for (const first of moves) {
    let edit: RecordEdit | undefined = first;
    for (; edit?.moveAfter && !reachedFrom.has(edit); edit = edits.get(recordKey(edit.moveAfter)))
      reachedFrom.set(edit, first);
    if (edit && reachedFrom.get(edit) === first) throw new StoreError(`line ${edit.record.line} moves in a circle`);
  }
}

const doesNotFit = ({ line }: RecordRef): StoreError =>
  new StoreError(`the repair of line ${line} does not fit, and this format's lines must keep their length`);

function padded(bytes: Buffer, length: number, record: RecordRef): Buffer {
  let end = bytes.length;
  // The padding of an earlier repair is room for this one.
  while (end > length && bytes[end - 1] === 0x20) end -= 1;
  if (end > length) throw doesNotFit(record);
  return Buffer.concat([bytes.subarray(0, end), Buffer.alloc(length - end, " ")]);
}
