import type { JsonEdit } from "../json/edit.ts";

/** Where one JSON value is stored: a JSONL line, a whole JSON document (no `line`), or a database row. */
export interface RecordRef {
  path: string;
  line?: number;
  row?: string | number;
  /** Offsets in the decompressed content, without the line end. */
  start: number;
  end: number;
  /** The length of the line end that belongs to the record: 0, 1 or 2. */
  eolLength: number;
}

export interface RecordEdit {
  record: RecordRef;
  edits?: JsonEdit[];
  removeLine?: boolean;
  /** Values to write as new lines after this one. */
  append?: unknown[];
}

export function rowRef(path: string, row: string | number): RecordRef {
  return { path, row, start: 0, end: 0, eolLength: 0 };
}

/** Merges the edits of each record into one, in the order given. It may change the edits that it is given. */
export function mergeByRecord(edits: Iterable<RecordEdit>): RecordEdit[] {
  const merged = new Map<RecordRef, RecordEdit>();
  for (const edit of edits) {
    const sum = merged.get(edit.record);
    if (!sum) merged.set(edit.record, edit);
    else {
      if (edit.edits) sum.edits = joined(sum.edits, edit.edits);
      if (edit.append) sum.append = joined(sum.append, edit.append);
      if (edit.removeLine) sum.removeLine = true;
    }
  }
  return [...merged.values()];
}

/** A short list is copied, which leaves no spare capacity. A long one grows in place, which stays linear. */
function joined<T>(list: T[] | undefined, more: T[]): T[] {
  if (!list || list.length < 16) return (list ?? []).concat(more);
  for (const each of more) list.push(each);
  return list;
}
