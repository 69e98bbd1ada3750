import fs from "node:fs";
import { StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import type { FileBackup, FileEntry } from "../storage/backups/manifest.ts";
import { type Run, verifiedCopy } from "../storage/backups/runs.ts";
import { type Digest, digestOf } from "../storage/digest.ts";
import { removeEmptyFolders } from "../storage/durable.ts";
import { type OpenedFile, openFile } from "../storage/files.ts";
import { linesOf } from "../storage/lines.ts";
import { mergeEdit, type RecordEdit } from "../storage/record.ts";
import { RepairLock } from "../storage/repair-lock.ts";
import { commit } from "../storage/replace.ts";
import { rewritten } from "../storage/rewrite.ts";
import { type ByteSource, fileSource, firstBytes } from "../storage/source.ts";
import { attributesOf, type Replacement, stage } from "../storage/stage.ts";
import { refuseIfInUse } from "./guard.ts";
import { ANSWERED_SINCE, CHANGED_SINCE } from "./undo-errors.ts";

interface Undoing {
  run: Run;
  entry: FileEntry;
  host: Host;
}

function beginsWith(path: string, file: OpenedFile, digest: Digest | undefined): boolean {
  return !!digest && file.stats.size >= digest.size && digestOf(fileSource(path, digest.size)).sha256 === digest.sha256;
}

const endsLine = (source: ByteSource): boolean => {
  let last: number | undefined = 0x0a;
  for (const chunk of source()) last = chunk.at(-1) ?? last;
  return last === 0x0a;
};

/** The original, followed by whatever the host has appended since the repair. */
function withLaterTurns(original: ByteSource, backup: FileBackup, file: OpenedFile, undoing: Undoing): ByteSource {
  const { path } = backup;
  const { pendingIds, keepsOffsets } = undoing.entry;
  const repairedSize = backup.repaired?.size ?? 0;
  const appended = fileSource(path, Number(file.stats.size), repairedSize);
  if (file.kind !== "plain") throw new StoreError(CHANGED_SINCE);
  for (const { bytes } of pendingIds.length > 0 ? linesOf(path, appended) : []) {
    if (pendingIds.some((id) => bytes.includes(id))) throw new StoreError(ANSWERED_SINCE);
  }
  const needsLineEnd = !endsLine(original) && !/^\r?\n/.test(firstBytes(appended, 2).toString("latin1"));
  const shrinkage = repairedSize - (backup.original?.size ?? 0);
  // Format 1 does not say whether other files point into this one by offset, but equal sizes suggest it.
  if (needsLineEnd && shrinkage === 0 && keepsOffsets !== false) throw new StoreError(CHANGED_SINCE);
  // Where they do, a blank line stands in for what the run added, so that the later turns stay where they are.
  const gap = keepsOffsets && shrinkage > 0 ? "\n".padStart(shrinkage) : needsLineEnd ? "\n" : "";

  const records = new Map<string, RecordEdit>();
  const parts = { path, original, repaired: fileSource(path, repairedSize), later: appended };
  for (const edit of undoing.host.keepLaterTurns?.(parts) ?? []) mergeEdit(records, edit);
  const later = rewritten(appended, { records, fileEdits: [], damages: [], mends: [], keepsOffsets: false });
  return function* () {
    yield* original();
    yield Buffer.from(gap);
    yield* later();
  };
}

function restorationOf(backup: FileBackup, undoing: Undoing): Replacement[] {
  const { path, repaired, attributes } = backup;
  const original = backup.original && verifiedCopy(undoing.run, backup.original);
  if (!(original && repaired) && !fs.existsSync(path))
    return attributes ? [{ path, original: undefined, content: original, attributes }] : [];
  const file = openFile(path);
  // A repair that only cut the end off leaves a file that the original begins with, so the longer is tried first.
  const isOriginal = (): boolean => beginsWith(path, file, backup.original);
  if ((backup.original?.size ?? 0) > (repaired?.size ?? 0) && isOriginal()) return [];
  if (repaired && beginsWith(path, file, repaired)) {
    const isGrown = file.stats.size > repaired.size;
    // Turns that the host added to a file of our making would have nowhere to go.
    if (isGrown && !original) throw new StoreError(CHANGED_SINCE);
    const size = backup.original?.size ?? 0;
    const obstacle = !isGrown && size < repaired.size && undoing.host.undoObstacle?.(path, size);
    if (obstacle) throw new StoreError(obstacle);
    const content = original && isGrown ? withLaterTurns(original, backup, file, undoing) : original;
    return [{ path, original: file, content, attributes: attributesOf(file.stats) }];
  }
  // Every file begins with an empty one.
  if (isOriginal() && (backup.original?.size !== 0 || file.stats.size === 0n)) return [];
  throw new StoreError(CHANGED_SINCE);
}

/** Restores all the files of a session, or none. False if they were the originals already. */
export function undoFiles(run: Run, entry: FileEntry, host: Host, isDryRun: boolean): boolean {
  const plan = (): Replacement[] => entry.files.flatMap((backup) => restorationOf(backup, { run, entry, host }));
  if (isDryRun) return plan().length > 0;
  const lock = new RepairLock(entry.realPath ?? entry.path);
  lock.acquire();
  try {
    const replacements = plan();
    if (replacements.length === 0) return false;
    const paths = [entry.path, ...replacements.map(({ path }) => path)];
    refuseIfInUse(host, new Set(paths.filter(fs.existsSync)), entry.id);
    commit(lock, stage(lock, replacements));
    return true;
  } finally {
    lock.release();
    removeEmptyFolders(entry.files.flatMap(({ newFolders = [] }) => newFolders));
  }
}
