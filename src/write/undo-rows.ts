import { StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import { isOutput } from "../model/item-types.ts";
import type { RowEntry } from "../storage/backups/manifest.ts";
import { type Run, verifiedCopy } from "../storage/backups/runs.ts";
import { readSavedRows, rowChecksum } from "../storage/backups/saved-rows.ts";
import type { Database } from "../storage/sqlite/database.ts";
import { readRow, writeRow } from "../storage/sqlite/rows.ts";
import { readDatabase, writeDatabase } from "../storage/sqlite/transactions.ts";
import { refuseIfInUse } from "./guard.ts";
import { ANSWERED_SINCE, CHANGED_SINCE } from "./undo-files.ts";

/** Restores all the changed rows of a session, or none. Rows added since are kept. False if none needed it. */
export async function undoRows(
  run: Run,
  { path, id, rows, pendingIds }: RowEntry,
  host: Host,
  isDryRun: boolean,
): Promise<boolean> {
  const reader = host.database;
  if (!reader) throw new StoreError("the backup is damaged: its host has no database");
  const saved = readSavedRows(verifiedCopy(run, rows));
  const restore = (database: Database): boolean => {
    reader.checkWritable?.(database);
    const due = saved.filter(({ row, original, repairedSha256 }) => {
      const current = rowChecksum(readRow(database, reader.table, { session: id, row }));
      if (current !== repairedSha256 && current !== rowChecksum(original)) throw new StoreError(CHANGED_SINCE);
      return current === repairedSha256;
    });
    const items =
      due.length > 0 && pendingIds.length > 0
        ? reader.read(database, id).replays.flatMap((replay) => replay.items)
        : [];
    if (items.some((item) => isOutput(item) && pendingIds.includes(String(item.callId))))
      throw new StoreError(ANSWERED_SINCE);
    if (isDryRun || due.length === 0) return due.length > 0;
    for (const { row, original } of due) writeRow(database, reader.table, { session: id, row }, original);
    reader.afterWrite?.(database, id);
    return true;
  };
  if (isDryRun) return readDatabase(path, restore);
  refuseIfInUse(host, [path], id);
  return writeDatabase(path, restore);
}
