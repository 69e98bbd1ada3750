import fs from "node:fs";
import { createRequire } from "node:module";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { attempt, causeOf, StoreError } from "./errors.ts";
import { describeProcess, forgetOpenFiles, holderOf } from "./processes.ts";

export type SqlValue = string | number | Buffer | null;
export type Row = Record<string, SqlValue>;

interface Statement {
  all(...values: unknown[]): Record<string, unknown>[];
  run(...values: unknown[]): unknown;
}

interface Connection {
  prepare(sql: string): Statement;
  exec(sql: string): void;
  close(): void;
}

interface Driver {
  connect(url: string, readOnly: boolean): Connection;
  /** node:sqlite takes values spread; libsql takes one array, and aborts the process on a lone Buffer. */
  bind(values: SqlValue[]): unknown[];
}

const require = createRequire(import.meta.url);
let driver: Driver | undefined;

function builtInDriver(): Driver {
  const { emitWarning } = process;
  // Node 22 announces the module as experimental, and the library must print nothing.
  process.emitWarning = () => {};
  try {
    const { DatabaseSync } = require("node:sqlite") as {
      DatabaseSync: new (url: string | URL, options?: { readOnly: boolean }) => Connection;
    };
    // Releases that take no URL object would take a URL string for a file name.
    new DatabaseSync(new URL("file:probe?mode=memory")).close();
    return { connect: (url, readOnly) => new DatabaseSync(url, { readOnly }), bind: (values) => values };
  } finally {
    process.emitWarning = emitWarning;
  }
}

function libsqlDriver(): Driver {
  const Libsql = require("libsql") as new (url: string) => Connection;
  return {
    connect(url) {
      hasLingeringConnection = true;
      return new Libsql(url);
    },
    bind: (values) => [values],
  };
}

let hasLingeringConnection = false;

/**
 * libsql closes a connection only when its statements are collected. Until then it holds a lock
 * that would make our own next write fail, and keeps the -wal and -shm files.
 */
export async function finishClosing(): Promise<void> {
  if (!hasLingeringConnection) return;
  hasLingeringConnection = false;
  const v8 = require("node:v8") as typeof import("node:v8");
  const vm = require("node:vm") as typeof import("node:vm");
  v8.setFlagsFromString("--expose-gc");
  const collect: () => void = vm.runInNewContext("gc");
  for (let round = 0; round < 2; round += 1) {
    collect();
    await setImmediate();
  }
}

function loadDriver(): Driver {
  driver ??= attempt(builtInDriver) ?? attempt(libsqlDriver);
  if (driver) return driver;
  throw new StoreError(
    "not scanned: no SQLite driver; use Node 22.15 or later, or install the optional package libsql",
  );
}

function toSqlValue(value: unknown): SqlValue {
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  return typeof value === "string" || typeof value === "number" ? value : null;
}

/** Select text as `CAST(… AS BLOB)`: the drivers cut text at a NUL, and libsql aborts on text that is not UTF-8. */
export class Database {
  readonly path: string;
  readonly #driver = loadDriver();
  readonly #connection: Connection;
  readonly #statements = new Map<string, Statement>();

  constructor(path: string, query: "mode=ro" | "mode=ro&immutable=1" | "mode=rw") {
    this.path = path;
    this.#connection = this.#driver.connect(`${pathToFileURL(path).href}?${query}`, query !== "mode=rw");
  }

  all(sql: string, ...values: SqlValue[]): Row[] {
    const rows = this.#prepared(sql).all(...this.#driver.bind(values));
    for (const row of rows) for (const column in row) row[column] = toSqlValue(row[column]);
    return rows as Row[];
  }

  run(sql: string, ...values: SqlValue[]): void {
    this.#prepared(sql).run(...this.#driver.bind(values));
  }

  exec(sql: string): void {
    this.#connection.exec(sql);
  }

  columnsOf(table: string): string[] {
    return this.all("SELECT name FROM pragma_table_info(?)", table).map(({ name }) => String(name));
  }

  close(): void {
    this.#statements.clear();
    this.#connection.close();
  }

  #prepared(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#connection.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}

/** Reads one consistent state of a database, and leaves no file behind. */
export function readDatabase<T>(path: string, read: (database: Database) => T): T {
  const real = fs.realpathSync.native(path);
  const hasJournal = (): boolean => ["-wal", "-journal"].some((ending) => fs.existsSync(real + ending));
  const changedAt = (): number => fs.statSync(real).mtimeMs;
  // Even a read-only open makes -wal and -shm files, unless SQLite is told that nobody writes.
  const isClosed = !hasJournal();
  const before = changedAt();
  const database = new Database(path, isClosed ? "mode=ro&immutable=1" : "mode=ro");
  try {
    database.exec("PRAGMA busy_timeout = 2000; BEGIN");
    const result = read(database);
    if (isClosed && changedAt() !== before) throw new StoreError("the database changed while it was read; try again");
    return result;
  } finally {
    attempt(() => database.exec("ROLLBACK"));
    database.close();
  }
}

/** Runs `write` in one transaction, and only if no other connection has the database open, even idly. */
export function writeDatabase<T>(path: string, write: (database: Database) => T): T {
  fs.accessSync(path, fs.constants.W_OK);
  const database = new Database(path, "mode=rw");
  try {
    lockExclusively(database);
    const result = write(database);
    database.exec("COMMIT");
    return result;
  } finally {
    attempt(() => database.exec("ROLLBACK"));
    // libsql keeps the file and its lock after close for as long as a statement object lives.
    attempt(() => database.exec("PRAGMA wal_checkpoint(TRUNCATE)"));
    attempt(() => database.exec("PRAGMA locking_mode = NORMAL; SELECT count(*) FROM sqlite_master"));
    database.close();
  }
}

function lockExclusively(database: Database): void {
  try {
    database.exec("SELECT count(*) FROM sqlite_master; PRAGMA synchronous = FULL");
    database.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE");
  } catch (error) {
    if (!/locked|busy/i.test(causeOf(error))) throw error;
    forgetOpenFiles();
    const holder = holderOf(database.path, "any");
    const who = holder ? describeProcess(holder) : "another process";
    throw new StoreError(`the database is in use: ${who} holds its SQLite lock; close that program and try again`);
  }
}

/** SQLite gave up the whole transaction, as it does when the disk is full. */
export class TransactionLostError extends StoreError {}

/** Takes back what `write` did if it fails, and leaves the rest of the transaction. */
export function inSavepoint<T>(database: Database, write: () => T): T {
  database.exec("SAVEPOINT session");
  try {
    const result = write();
    database.exec("RELEASE session");
    return result;
  } catch (error) {
    try {
      database.exec("ROLLBACK TO session; RELEASE session");
    } catch {
      throw new TransactionLostError(causeOf(error));
    }
    throw error;
  }
}
