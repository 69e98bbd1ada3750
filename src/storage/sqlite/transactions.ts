import fs from "node:fs";
import { attempt, causeOf, StoreError } from "../../common/errors.ts";
import { describeProcess, forgetOpenFiles, holderOf } from "../processes.ts";
import { RepairLock } from "../repair-lock.ts";
import { Database } from "./database.ts";
import { finishClosing } from "./driver.ts";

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
export async function writeDatabase<T>(path: string, write: (database: Database) => T): Promise<T> {
  await finishClosing();
  fs.accessSync(path, fs.constants.W_OK);
  // Its only use here is as a mark, by which the next run knows that a -wal file was left by a killed repair.
  const lock = new RepairLock(path);
  lock.acquire();
  try {
    return inTransaction(path, write);
  } finally {
    await finishClosing();
    lock.release();
  }
}

function inTransaction<T>(path: string, write: (database: Database) => T): T {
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
