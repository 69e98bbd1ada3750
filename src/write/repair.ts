import { attempt, causeOf } from "../common/errors.ts";
import { groupBy } from "../common/group-by.ts";
import type { Metrics } from "../model/metrics.ts";
import { type Report, statusOf } from "../model/report.ts";
import { type Paths, type Policy, type RepairOptions, UsageError } from "../scan/options.ts";
import { INTERRUPTED, Pacer } from "../scan/pacer.ts";
import { reportOf, type Surveyed, survey } from "../scan/survey.ts";
import { backupRoot } from "../storage/backups/root.ts";
import { clearAbandonedRuns } from "../storage/backups/runs.ts";
import { BackupWriter } from "../storage/backups/writer.ts";
import { forgetOpenFiles } from "../storage/processes.ts";
import { repairDatabase } from "./repair-database.ts";
import { repairFiles, type Writing } from "./repair-files.ts";

function recordOutcome(
  { report, repairable, host }: Surveyed,
  metricsAfter: Metrics | undefined,
  isDryRun: boolean,
): void {
  report.metricsAfter = metricsAfter;
  if (isDryRun) return;
  for (const finding of repairable) finding.fixed = true;
  report.status = statusOf(report.findings, true);
  const reminder = attempt(() => host.reminder?.(report.path));
  if (reminder) report.notes = [...(report.notes ?? []), reminder];
}

/** The sessions given all lie in one store. */
async function repairStore(
  path: string,
  sessions: readonly Surveyed[],
  writing: Writing,
): Promise<PromiseSettledResult<Metrics | undefined>[]> {
  const host = sessions[0]?.host;
  if (!host?.database) return Promise.allSettled([repairFiles(path, writing)]);
  return repairDatabase(
    path,
    sessions.map(({ report }) => report.id),
    { ...writing, host, reader: host.database },
  );
}

async function write(paths: readonly string[], options: RepairOptions, strips: boolean): Promise<Report> {
  const isDryRun = options.dryRun === true;
  const policy: Policy = {
    target: options.target,
    skipRules: options.skipRules,
    unsafeFixes: options.unsafeFixes,
    strips,
  };
  const found = await survey(paths, options, policy, isDryRun ? "dry-run" : "write");
  const root = backupRoot(options.backupDir);
  const backups = isDryRun || options.backup === false ? undefined : new BackupWriter(root, strips ? "strip" : "fix");
  if (backups) attempt(() => clearAbandonedRuns(root));
  forgetOpenFiles();

  for (const { needsWriting, report } of found.sessions) if (!needsWriting) report.metricsAfter = report.metrics;
  const due = found.sessions.filter(({ needsWriting }) => needsWriting);
  const stores = groupBy(due, ({ report }) => report.path);
  const pacer = new Pacer(options);
  for (const [done, [path, sessions]] of [...stores].entries()) {
    const fail = (reason: string): number => found.failed.push({ path, reason });
    if (!(await pacer.next({ phase: "repair", done, total: stores.size, bytes: 0 }))) {
      fail(INTERRUPTED);
      break;
    }
    try {
      const outcomes = await repairStore(path, sessions, {
        policy: { ...policy, isReported: true },
        isDryRun,
        backups,
      });
      for (const [index, session] of sessions.entries()) {
        const outcome = outcomes[index];
        if (outcome?.status === "fulfilled") recordOutcome(session, outcome.value, isDryRun);
        else fail(`${session.host.database ? `session ${session.report.id}: ` : ""}${causeOf(outcome?.reason)}`);
      }
    } catch (error) {
      fail(causeOf(error));
    }
  }
  return { ...reportOf(found), ...(backups?.run && { run: backups.run }) };
}

/** Scans, then repairs in place. Each changed session is backed up first, and `undo` reverses the run. */
export async function repair(paths: Paths = [], options: RepairOptions = {}): Promise<Report> {
  const list = [paths].flat();
  if (list.length === 0 && !(options.all || options.session || options.refused || options.dryRun))
    throw new UsageError(
      "with no path this would repair every session on the machine; add --session, --refused or --all",
    );
  return write(list, options, false);
}

/** The last resort: a repair that also removes all reasoning and item IDs, from healthy sessions too. */
export async function strip(paths: Paths = [], options: Omit<RepairOptions, "all" | "refused"> = {}): Promise<Report> {
  const list = [paths].flat();
  if (list.length === 0 && !options.session) throw new UsageError("strip needs a path or --session");
  return write(list, options, true);
}
