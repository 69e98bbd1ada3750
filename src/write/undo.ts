import { attempt, causeOf, StoreError } from "../common/errors.ts";
import { HOSTS } from "../hosts/index.ts";
import { buildReport, type PathReason, type Report } from "../model/report.ts";
import { type UndoOptions, UsageError } from "../scan/options.ts";
import { INTERRUPTED, Pacer } from "../scan/pacer.ts";
import { scan } from "../scan/scan.ts";
import type { Entry } from "../storage/backups/manifest.ts";
import { backupRoot } from "../storage/backups/root.ts";
import { listRuns, markUndone, type Run } from "../storage/backups/runs.ts";
import { forgetOpenFiles } from "../storage/processes.ts";
import { undoFiles } from "./undo-files.ts";
import { undoRows } from "./undo-rows.ts";

function chooseRun(root: string, wanted: string | undefined): Run {
  const runs = listRuns(root);
  const matches = wanted
    ? runs.filter(({ id }) => id.startsWith(wanted))
    : runs.filter(({ isUndone }) => !isUndone).slice(-1);
  const [run] = matches;
  if (run && matches.length === 1) return run;
  if (!wanted) throw new UsageError(`there is no run to undo in ${root}`);
  throw new UsageError(`${run ? "more than one" : "no"} run in ${root} begins with '${wanted}'; backups lists them`);
}

async function undoEntry(run: Run, entry: Entry, isDryRun: boolean): Promise<boolean> {
  const host = HOSTS.find(({ name }) => name === entry.host);
  if (!host) throw new StoreError("the backup is of a format that this version does not know");
  return entry.kind === "files" ? undoFiles(run, entry, host, isDryRun) : undoRows(run, entry, host, isDryRun);
}

/** Reverses a run, by default the latest that is not yet undone. The report shows its sessions as they are now. */
export async function undo(runId?: string, options: UndoOptions = {}): Promise<Report> {
  const run = chooseRun(backupRoot(options.backupDir), runId);
  const isDryRun = options.dryRun === true;
  const failed: PathReason[] = run.problem ? [{ path: run.folder, reason: run.problem }] : [];
  const restored: { path: string; id: string }[] = [];
  const entries = run.manifest?.entries ?? [];
  const pacer = new Pacer(options);
  forgetOpenFiles();
  // Last first, because a fork's repair and its parent's may have changed the same file.
  for (const [done, entry] of entries.toReversed().entries()) {
    const { path, id } = entry;
    if (!(await pacer.next({ phase: "repair", done, total: entries.length, bytes: 0 }))) {
      failed.unshift({ path, reason: INTERRUPTED });
      break;
    }
    try {
      if (await undoEntry(run, entry, isDryRun)) restored.unshift({ path, id });
    } catch (error) {
      failed.unshift({ path, reason: `not restored: ${causeOf(error)}` });
    }
  }
  // The mark only moves the default on to the run before: a second undo of this one would change nothing.
  if (!isDryRun && failed.length === 0) attempt(() => markUndone(run));

  const wanted = new Set(restored.map(({ path, id }) => `${id} ${path}`));
  const now = restored.length > 0 ? (await scan([...new Set(restored.map(({ path }) => path))])).sessions : [];
  const sessions = now.filter(({ path, id }) => wanted.has(`${id} ${path}`));
  return buildReport({ sessions, skipped: [], failed, run: run.id, restored });
}
