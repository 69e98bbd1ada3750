import { causeOf, StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import { STRUCTURE } from "../hosts/read-mode.ts";
import type { StoredSession } from "../hosts/session.ts";
import { isOutput } from "../model/item.ts";
import type { RowEntry } from "../storage/backups/manifest.ts";
import { type Run, verifiedCopy } from "../storage/backups/runs.ts";
import { readRowChanges, readUpdatedRows } from "../storage/backups/saved-rows.ts";
import type { Database } from "../storage/sqlite/database.ts";
import { RowJournal } from "../storage/sqlite/row-journal.ts";
import { planRowUndo, takeRowsBack } from "../storage/sqlite/row-undo.ts";
import { sessionChecksum } from "../storage/sqlite/rows.ts";
import { readDatabase, writeDatabase } from "../storage/sqlite/transactions.ts";
import { refuseIfInUse } from "./guard.ts";
import { ANSWERED_SINCE, CHANGED_SINCE } from "./undo-errors.ts";

/** The call IDs that have an output anywhere in the session, on the replayed path or off it. */
export function answeredIds({ replays }: StoredSession): Set<string> {
  return new Set(replays.flatMap(({ items }) => items.filter(isOutput).map(({ callId }) => String(callId))));
}

/** Restores all the changed rows of a session, or none. Rows added since are kept. False if none needed it. */
export async function undoRows(run: Run, entry: RowEntry, host: Host, isDryRun: boolean): Promise<boolean> {
  const { path, id, pendingIds } = entry;
  const reader = host.database;
  if (!reader) throw new StoreError("the backup is damaged: its host has no database");
  const saved = verifiedCopy(run, entry.rows);
  const restore = (database: Database): boolean => {
    reader.checkWritable?.(database);
    const changes =
      entry.kind === "tables" ? readRowChanges(saved) : readUpdatedRows(saved, database, reader.table, id);
    const journal = new RowJournal(database);
    const plan = planRowUndo(journal, changes, reader.bookkeeping ?? []);
    if (!plan) throw new StoreError(CHANGED_SINCE);
    if (plan.due.length === 0) return false;
    const hasLaterTurns = plan.skipsBookkeeping || sessionChecksum(database, reader.table, id) !== entry.state;
    const answered =
      hasLaterTurns && pendingIds.length > 0 ? answeredIds(reader.read(database, id, STRUCTURE)) : undefined;
    if (pendingIds.some((callId) => answered?.has(callId))) throw new StoreError(ANSWERED_SINCE);
    if (isDryRun) return true;
    try {
      takeRowsBack(journal, plan.due);
    } catch (error) {
      // The host has deleted a row's parent, or used one of its unique values again.
      throw /constraint/i.test(causeOf(error)) ? new StoreError(CHANGED_SINCE) : error;
    }
    if (hasLaterTurns) reader.keepLaterTurns?.(database, id, changes);
    reader.afterWrite?.(database, id);
    return true;
  };
  if (isDryRun) return readDatabase(path, restore);
  refuseIfInUse(host, [path], id);
  return writeDatabase(path, restore);
}
