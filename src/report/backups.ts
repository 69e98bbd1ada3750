// The text of undo and backups.

import { printable } from "../common/printable.ts";
import type { Report } from "../model/report.ts";
import type { BackupList, RunSummary } from "../write/backups.ts";
import { byteSize, count, reasonLines, toText, wrap } from "./layout.ts";

const STUCK =
  "Its copies are kept in the backup folder. To reach an earlier run, take its ID from backups and give it to undo.";

export function undoText({ run, restored = [], failed }: Report, isDryRun: boolean, width: number): string {
  const verb = isDryRun ? "would restore" : "restored";
  const outcome =
    restored.length + failed.length === 0
      ? "its sessions are as they were before it"
      : `${verb} ${count(restored.length, "session")}`;
  return toText([
    ...[...new Set(restored.map(({ path }) => path))].map((path) => `${verb} ${printable(path)}`),
    ...failed.flatMap((failure) => reasonLines("failed", failure, width)),
    `Run ${run}: ${outcome}${failed.length > 0 ? `, ${failed.length} failed` : ""}.`,
    ...(failed.length > 0 ? wrap(STUCK, "", width) : []),
  ]);
}

function runLines(run: RunSummary, width: number): string[] {
  const { id, command, sessions, bytes, undone, sessionsUndone, paths, problem } = run;
  if (problem) return [id, ...wrap(problem, "  ", width)];
  const mark = undone ? "  undone" : sessionsUndone > 0 ? `  ${sessionsUndone} undone` : "";
  const others = paths.length > 1 ? ` and ${paths.length - 1} more` : "";
  return [
    `${id}  ${printable(command ?? "")}  ${count(sessions, "session")}  ${byteSize(bytes)}${mark}`,
    `  ${printable(paths[0] ?? "")}${others}`,
  ];
}

export function backupsText({ folder, runs, pruned }: BackupList, isDryRun: boolean, width: number): string {
  return toText([
    ...runs.flatMap((run) => runLines(run, width)),
    ...(isDryRun ? (pruned ?? []).map((id) => `would remove ${id}`) : []),
    ...(pruned ? [`${isDryRun ? "Would remove" : "Removed"} ${count(pruned.length, "run")}.`] : []),
    `${count(runs.length, "run")} in ${printable(folder)}`,
  ]);
}
