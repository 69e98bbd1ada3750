import { StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import type { FileBackup, FileEntry } from "../storage/backups/manifest.ts";
import { type Run, verifiedCopy } from "../storage/backups/runs.ts";
import { type Digest, digestOf } from "../storage/digest.ts";
import { type OpenedFile, openFile } from "../storage/files.ts";
import { linesOf } from "../storage/lines.ts";
import { RepairLock } from "../storage/repair-lock.ts";
import { commit, type Replacement, stage } from "../storage/replace.ts";
import { type ByteSource, fileSource, firstBytes } from "../storage/source.ts";
import { refuseIfInUse } from "./guard.ts";

export const CHANGED_SINCE = "it has changed since this run in a way that undo cannot keep; undo any later run first";

export const ANSWERED_SINCE = "a later turn answers a call that this run changed, so undo would part them";

function beginsWith(path: string, file: OpenedFile, { sha256, size }: Digest): boolean {
  return file.stats.size >= size && digestOf(fileSource(path, size)).sha256 === sha256;
}

const endsLine = (source: ByteSource): boolean => {
  let last: number | undefined;
  for (const chunk of source()) last = chunk.at(-1);
  return last === 0x0a;
};

/** The original, followed by whatever the host has appended since the repair. */
function withLaterTurns(
  original: ByteSource,
  backup: FileBackup,
  file: OpenedFile,
  pendingIds: readonly string[],
): ByteSource {
  const later = fileSource(backup.path, Number(file.stats.size), backup.repaired.size);
  if (file.kind !== "plain") throw new StoreError(CHANGED_SINCE);
  for (const { bytes } of pendingIds.length > 0 ? linesOf(backup.path, later) : []) {
    if (pendingIds.some((id) => bytes.includes(id))) throw new StoreError(ANSWERED_SINCE);
  }
  const needsLineEnd = !endsLine(original) && !/^\r?\n/.test(firstBytes(later, 2).toString("latin1"));
  // Equal sizes may mean that other files point into this one by offset, which one more byte would break.
  if (needsLineEnd && backup.original.size === backup.repaired.size) throw new StoreError(CHANGED_SINCE);
  return function* () {
    yield* original();
    if (needsLineEnd) yield Buffer.from("\n");
    yield* later();
  };
}

function restorationOf(run: Run, backup: FileBackup, pendingIds: readonly string[]): Replacement[] {
  const { path, repaired } = backup;
  const original = verifiedCopy(run, backup.original);
  const file = openFile(path);
  const isGrown = file.stats.size > repaired.size;
  // A repair that only cut the end off leaves a file that the original begins with, so the longer is tried first.
  const isOriginal = (): boolean => beginsWith(path, file, backup.original);
  if (backup.original.size > repaired.size && isOriginal()) return [];
  if (beginsWith(path, file, repaired))
    return [{ path, original: file, content: isGrown ? withLaterTurns(original, backup, file, pendingIds) : original }];
  if (isOriginal()) return [];
  throw new StoreError(CHANGED_SINCE);
}

/** Restores all the files of a session, or none. False if they were the originals already. */
export function undoFiles(run: Run, entry: FileEntry, host: Host, isDryRun: boolean): boolean {
  const plan = (): Replacement[] => entry.files.flatMap((backup) => restorationOf(run, backup, entry.pendingIds));
  if (isDryRun) return plan().length > 0;
  const lock = new RepairLock(entry.path);
  lock.acquire();
  try {
    const replacements = plan();
    if (replacements.length === 0) return false;
    refuseIfInUse(host, new Set([entry.path, ...replacements.map(({ path }) => path)]), entry.id);
    commit(lock, stage(lock, replacements));
    return true;
  } finally {
    lock.release();
  }
}
