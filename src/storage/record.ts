import type { JsonEdit } from "./json/edit.ts";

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

/** Merges the edits of each record into one, in the order given. */
export function mergeByRecord(edits: Iterable<RecordEdit>): RecordEdit[] {
  const merged = new Map<RecordRef, Required<RecordEdit>>();
  for (const edit of edits) {
    const sum = merged.get(edit.record) ?? { record: edit.record, edits: [], removeLine: false, append: [] };
    merged.set(edit.record, sum);
    for (const each of edit.edits ?? []) sum.edits.push(each);
    sum.append.push(...(edit.append ?? []));
    sum.removeLine ||= edit.removeLine === true;
  }
  return [...merged.values()];
}
