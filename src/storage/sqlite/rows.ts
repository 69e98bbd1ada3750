import { StoreError } from "../../common/errors.ts";
import type { Database, Row } from "./database.ts";
import type { SqlValue } from "./driver.ts";

/** A table whose rows each hold one record of a session. Its names come from code, never from a store. */
export interface RecordTable {
  name: string;
  sessionColumn: string;
  rowColumn: string;
  /** Every column that a repair sets, with its storage class. */
  columns: Record<string, "TEXT" | "BLOB" | "INTEGER">;
}

export interface RowKey {
  session: string;
  row: string | number;
}

/** The record's columns for a SELECT, with text as bytes. */
export function selectList({ columns }: RecordTable): string {
  return Object.entries(columns)
    .map(([name, type]) => (type === "TEXT" ? `CAST(${name} AS BLOB) AS ${name}` : name))
    .join(", ");
}

const whereKey = (table: RecordTable): string => `WHERE ${table.sessionColumn} = ? AND ${table.rowColumn} = ?`;

export function readRow(database: Database, table: RecordTable, key: RowKey): Row {
  const [row] = database.all(`SELECT ${selectList(table)} FROM ${table.name} ${whereKey(table)}`, key.session, key.row);
  if (!row) throw new StoreError(`row ${key.row} is no longer in the database`);
  return row;
}

/** Only ever UPDATE: a delete or REPLACE would cascade into the host's other tables. */
export function writeRow(database: Database, table: RecordTable, key: RowKey, row: Row): void {
  const columns = Object.entries(table.columns);
  const assignments = columns.map(([name, type]) => `${name} = CAST(? AS ${type})`).join(", ");
  const values = columns.map(([name]) => row[name] ?? null);
  database.run(`UPDATE ${table.name} SET ${assignments} ${whereKey(table)}`, ...values, key.session, key.row);
}

export function bytesOf(value: SqlValue | undefined): Buffer {
  return Buffer.isBuffer(value) ? value : Buffer.alloc(0);
}
