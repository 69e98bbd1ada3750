import fs from "node:fs";
import { dirname } from "node:path";
import { attempt, causeOf, StoreError } from "../common/errors.ts";
import type { Digest } from "./digest.ts";
import { appendDurably, renameOver, syncFolder, writeNewFile } from "./durable.ts";
import type { OpenedFile } from "./files.ts";
import { describeProcess, holderOf } from "./processes.ts";
import type { RepairLock } from "./repair-lock.ts";
import { type ByteSource, fileSource, fingerprintOf, statFile } from "./source.ts";
import { decompressed } from "./zstd.ts";

export interface Replacement {
  path: string;
  /** The file as it was when `content` was planned. */
  original: OpenedFile;
  content: ByteSource;
}

export interface StagedFile extends Omit<Replacement, "content"> {
  /** The path with links resolved, so that a symlink stays one. */
  target: string;
  temporary: string;
  digest: Digest;
}

/** Some files were replaced and could not be put back, so the backup must be kept. */
export class PartlyReplacedError extends StoreError {}

/** Writes each new content to a temporary file beside its target. Releasing the lock removes any that are left. */
export function stage(lock: RepairLock, replacements: readonly Replacement[]): StagedFile[] {
  const files = replacements.map((each) => ({ ...each, target: fs.realpathSync.native(each.path) }));
  for (const { target, original } of files) checkReplaceable(target, original.stats);
  lock.announce(files.map(({ target }) => target));
  return files.map(({ content, ...file }) => {
    const temporary = lock.temporaryFor(file.target);
    return { ...file, temporary, digest: writeLike(temporary, content, file.original.stats) };
  });
}

function checkReplaceable(target: string, stats: fs.BigIntStats): void {
  fs.accessSync(target, fs.constants.W_OK);
  if (stats.nlink > 1n)
    throw new StoreError(`the file has ${stats.nlink} hard links, which a repair would part; repair a copy instead`);
  const writer = holderOf(target, "write");
  if (writer) throw new StoreError(`${describeProcess(writer)} has ${target} open for writing; close it and try again`);
}

function writeLike(path: string, content: ByteSource, stats: fs.BigIntStats): Digest {
  // Times are set in whole microseconds, rounded down: the extra half keeps float error from losing one.
  const seconds = (nanoseconds: bigint): number => (Number(nanoseconds / 1000n) + 0.5) / 1e6;
  return writeNewFile(path, content, (file) => {
    const { uid, gid } = fs.fstatSync(file, { bigint: true });
    if (uid !== stats.uid || gid !== stats.gid) fs.fchownSync(file, Number(stats.uid), Number(stats.gid));
    fs.fchmodSync(file, Number(stats.mode) & 0o7777);
    // Hosts pick the session to continue by its mtime.
    fs.futimesSync(file, seconds(stats.atimeNs), seconds(stats.mtimeNs));
  });
}

function checkUnchanged({ target, original: { stats } }: StagedFile): void {
  if (fingerprintOf(statFile(target)) !== fingerprintOf(stats))
    throw new StoreError("the file changed meanwhile, so its host may be running; close the host and try again");
}

/** Puts all the staged files in place, or none. */
export function commit(lock: RepairLock, files: readonly StagedFile[]): void {
  for (const file of files) checkUnchanged(file);
  if (files.length > 1) lock.beginCommit(files.map(({ original }) => fingerprintOf(original.stats)));
  const replaced: { file: StagedFile; bytes: Buffer[] }[] = [];
  try {
    for (const file of files) {
      // The last rename is never taken back, so a lone large file is never held in memory.
      const bytes = file === files.at(-1) ? [] : [fs.readFileSync(file.target)];
      swapIn(file);
      replaced.push({ file, bytes });
    }
  } catch (error) {
    try {
      if (files.length > 1) lock.cancelCommit();
      for (const { file, bytes } of replaced) {
        writeLike(file.temporary, () => bytes, file.original.stats);
        renameOver(file.temporary, file.target);
      }
    } catch {
      if (replaced.length > 0) throw new PartlyReplacedError(`${causeOf(error)}; it is half written: run undo`);
    }
    throw error;
  }
  for (const folder of new Set(files.map(({ target }) => dirname(target)))) syncFolder(folder);
}

function swapIn(file: StagedFile): void {
  // Windows cannot rename over a file that we hold open.
  const old = process.platform === "win32" ? undefined : fs.openSync(file.target, "r");
  try {
    checkUnchanged(file);
    renameOver(file.temporary, file.target, () => checkUnchanged(file));
    if (old !== undefined) attempt(() => carryOverLateAppend(old, file));
  } finally {
    if (old !== undefined) attempt(() => fs.closeSync(old));
  }
}

/** A host can append between the last check and the rename. Those bytes went to the old file. */
function carryOverLateAppend(old: number, { target, original: { stats } }: StagedFile): void {
  const late = Buffer.alloc(Math.max(0, fs.fstatSync(old).size - Number(stats.size)));
  if (late.length > 0) appendDurably(target, late.subarray(0, fs.readSync(old, late, 0, late.length, stats.size)));
}

/** What a reader would find in the file once it is in place. */
export function stagedContent({ temporary, digest, original }: StagedFile): ByteSource {
  const stored = fileSource(temporary, digest.size);
  return original.kind === "zstd" ? decompressed(stored) : stored;
}
