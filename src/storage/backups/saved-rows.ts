import { sha256 } from "../digest.ts";
import { linesOf } from "../lines.ts";
import type { ByteSource } from "../source.ts";
import type { Row } from "../sqlite/database.ts";

export interface SavedRow {
  row: string | number;
  original: Row;
  repairedSha256: string;
}

type EncodedRow = Record<string, string | number | null>;

/** Text columns are read as bytes, so every string here is base64. */
function encode(row: Row): EncodedRow {
  const columns = Object.entries(row).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(
    columns.map(([name, value]) => [name, Buffer.isBuffer(value) ? value.toString("base64") : value]),
  );
}

function decode(row: EncodedRow): Row {
  const columns = Object.entries(row);
  return Object.fromEntries(
    columns.map(([name, value]) => [name, typeof value === "string" ? Buffer.from(value, "base64") : value]),
  );
}

export function rowChecksum(row: Row): string {
  return sha256(JSON.stringify(encode(row)));
}

/** One JSON line a row. */
export function writeSavedRows(rows: readonly SavedRow[]): ByteSource {
  return () => rows.map((saved) => Buffer.from(`${JSON.stringify({ ...saved, original: encode(saved.original) })}\n`));
}

export function readSavedRows(source: ByteSource): SavedRow[] {
  return Array.from(linesOf("", source), ({ bytes }) => {
    const saved: Omit<SavedRow, "original"> & { original: EncodedRow } = JSON.parse(bytes.toString());
    return { ...saved, original: decode(saved.original) };
  });
}
