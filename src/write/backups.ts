import { backupRoot } from "../storage/backups/root.ts";
import { listRuns, pruneRuns, type Run } from "../storage/backups/runs.ts";

export interface RunSummary {
  id: string;
  createdAt: string;
  command?: string;
  /** The stores that it changed. */
  paths: string[];
  sessions: number;
  bytes: number;
  undone: boolean;
  problem?: string;
}

export interface BackupList {
  folder: string;
  runs: RunSummary[];
  pruned?: string[];
}

const DAY_MS = 24 * 60 * 60 * 1000;

function summarise({ id, createdAt, manifest, isUndone, problem }: Run): RunSummary {
  const entries = manifest?.entries ?? [];
  const copies = entries.flatMap((entry) =>
    entry.kind === "rows" ? [entry.rows] : entry.files.map(({ original }) => original),
  );
  return {
    id,
    createdAt: createdAt.toISOString(),
    command: manifest?.header.command,
    paths: [...new Set(entries.map(({ path }) => path))],
    sessions: entries.length,
    bytes: copies.reduce((sum, { size }) => sum + size, 0),
    undone: isUndone,
    problem,
  };
}

export function listBackups(backupDir: string | undefined, pruneDays: number | undefined): BackupList {
  const folder = backupRoot(backupDir);
  const pruned = pruneDays === undefined ? undefined : pruneRuns(folder, new Date(Date.now() - pruneDays * DAY_MS));
  return { folder, runs: listRuns(folder).map(summarise), pruned: pruned?.map(({ id }) => id) };
}
