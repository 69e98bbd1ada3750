import { resolve } from "node:path";
import type { DatabaseReader, Host } from "../hosts/host.ts";
import { editBytes } from "../json/edit-bytes.ts";
import type { Metrics } from "../model/metrics.ts";
import { pendingIdsOf, planSession, recordEditsOf } from "../scan/plan-session.ts";
import { rowChecksum, type SavedRow, writeSavedRows } from "../storage/backups/saved-rows.ts";
import type { Database } from "../storage/sqlite/database.ts";
import { readRow, writeRow } from "../storage/sqlite/rows.ts";
import { inSavepoint, readDatabase, TransactionLostError, writeDatabase } from "../storage/sqlite/transactions.ts";
import { refuseIfInUse } from "./guard.ts";
import type { Writing } from "./repair-files.ts";
import { verifierFor } from "./verify.ts";

interface DatabaseRepair extends Writing {
  host: Host;
  reader: DatabaseReader;
}

function repairSession(
  database: Database,
  id: string,
  { host, reader, policy, isDryRun, backups }: DatabaseRepair,
): Metrics {
  const plan = planSession(reader.read(database, id), policy);
  const verify = verifierFor(plan, policy);
  const rows = recordEditsOf(plan).map(({ record: { row = "" }, edits = [] }) => {
    const original = readRow(database, reader.table, { session: id, row });
    return { row, original, json: editBytes(reader.jsonOf(original), edits) };
  });
  if (isDryRun || rows.length === 0)
    return verify(reader.read(database, id, new Map(rows.map(({ row, json }) => [row, json]))));

  return inSavepoint(database, () => {
    const saved = rows.map(({ row, original, json }): SavedRow => {
      writeRow(database, reader.table, { session: id, row }, reader.rowFor(json));
      return { row, original, repairedSha256: rowChecksum(readRow(database, reader.table, { session: id, row })) };
    });
    reader.afterWrite?.(database, id);
    const metrics = verify(reader.read(database, id));
    const identity = { path: resolve(database.path), id, host: host.name, pendingIds: pendingIdsOf(plan) };
    backups?.save((keep) => ({ kind: "rows", ...identity, rows: keep(writeSavedRows(saved)) }));
    return metrics;
  });
}

/** Repairs sessions of one database in one transaction. For each, gives its metrics afterwards or why it failed. */
export async function repairDatabase(
  path: string,
  ids: readonly string[],
  repair: DatabaseRepair,
): Promise<PromiseSettledResult<Metrics>[]> {
  const repairAll = (database: Database): PromiseSettledResult<Metrics>[] =>
    ids.map((id) => {
      try {
        return { status: "fulfilled", value: repairSession(database, id, repair) };
      } catch (reason) {
        if (reason instanceof TransactionLostError) throw reason;
        return { status: "rejected", reason };
      }
    });
  if (repair.isDryRun) return readDatabase(path, repairAll);

  refuseIfInUse(repair.host, [path], "");
  const takeBack = repair.backups?.checkpoint();
  return writeDatabase(path, repairAll).catch((error: unknown) => {
    takeBack?.();
    throw error;
  });
}
