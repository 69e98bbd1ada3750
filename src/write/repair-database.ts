import type { Metrics } from "../model/metrics.ts";
import { modeFor, pendingIdsOf, planSession, recordEditsOf } from "../scan/plan-session.ts";
import type { Database } from "../storage/sqlite/database.ts";
import { readDatabase, TransactionLostError, writeDatabase } from "../storage/sqlite/transactions.ts";
import { refuseIfInUse } from "./guard.ts";
import { verifierFor } from "./verify.ts";
import { type DatabaseWriting, writeRows } from "./write-rows.ts";

function repairSession(database: Database, id: string, writing: DatabaseWriting): Metrics | undefined {
  const plan = planSession(writing.reader.read(database, id, modeFor(writing.policy)), writing.policy);
  return writeRows(database, writing, {
    id,
    edits: recordEditsOf(plan),
    pendingIds: pendingIdsOf(plan),
    transcript: writing.backups && writing.transcript?.(plan.session, database.path),
    verify: verifierFor(plan, writing.policy),
  });
}

/**
 * Repairs sessions of one database in one transaction. For each, gives its metrics afterwards or why it failed.
 * A dry run has no metrics for edits that cannot be read back without writing them.
 */
export async function repairDatabase(
  path: string,
  ids: readonly string[],
  repair: DatabaseWriting,
): Promise<PromiseSettledResult<Metrics | undefined>[]> {
  const repairAll = (database: Database): PromiseSettledResult<Metrics | undefined>[] =>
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
