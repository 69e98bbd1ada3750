import type { DatabaseReader, Host } from "../hosts/host.ts";
import type { Metrics } from "../model/metrics.ts";
import { pendingIdsOf, planSession, recordEditsOf } from "../scan/plan-session.ts";
import { writeRowChanges } from "../storage/backups/saved-rows.ts";
import type { Database } from "../storage/sqlite/database.ts";
import { RowEdits } from "../storage/sqlite/row-edits.ts";
import { sessionChecksum } from "../storage/sqlite/rows.ts";
import { inSavepoint, readDatabase, TransactionLostError, writeDatabase } from "../storage/sqlite/transactions.ts";
import { refuseIfInUse } from "./guard.ts";
import { answeredIds } from "./undo-rows.ts";
import { verifierFor } from "./verify.ts";
import { identityOf, type Writing } from "./writing.ts";

interface DatabaseRepair extends Writing {
  host: Host;
  reader: DatabaseReader;
}

function repairSession(database: Database, id: string, repair: DatabaseRepair): Metrics | undefined {
  const { host, reader, policy, isDryRun, backups } = repair;
  const plan = planSession(reader.read(database, id), policy);
  const verify = verifierFor(plan, policy);
  const edits = new RowEdits(database, reader, id, recordEditsOf(plan));
  if (isDryRun || edits.isEmpty) {
    const substitutes = edits.substitutes();
    return substitutes && verify(reader.read(database, id, substitutes));
  }

  const { path } = database;
  const transcript = backups && repair.transcript?.(plan.session, path);
  return inSavepoint(database, () => {
    const changes = edits.write();
    reader.afterWrite?.(database, id);
    const after = reader.read(database, id);
    const metrics = verify(after);
    // An output that is there already, if only off the replayed path, is no later turn's.
    const answered = answeredIds(after);
    const pendingIds = pendingIdsOf(plan).filter((callId) => !answered.has(callId));
    backups?.save((keep) => ({
      kind: "tables",
      ...identityOf({ path, id, host: host.name, pendingIds, transcript, ladder: repair.ladder?.(after, path) }, keep),
      rows: keep(writeRowChanges(changes)),
      state: sessionChecksum(database, reader.table, id),
    }));
    return metrics;
  });
}

/**
 * Repairs sessions of one database in one transaction. For each, gives its metrics afterwards or why it failed.
 * A dry run has no metrics for edits that cannot be read back without writing them.
 */
export async function repairDatabase(
  path: string,
  ids: readonly string[],
  repair: DatabaseRepair,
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
