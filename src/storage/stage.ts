// The first half of a write: each new content goes to a temporary file beside its target.
import fs from "node:fs";
import { dirname } from "node:path";
import { StoreError } from "../common/errors.ts";
import type { Digest } from "./digest.ts";
import { writeNewFile } from "./durable.ts";
import type { OpenedFile } from "./files.ts";
import { holderOf } from "./live/open-files.ts";
import { describeProcess } from "./processes.ts";
import { realPathOf } from "./real-path.ts";
import type { RepairLock } from "./repair-lock.ts";
import { type ByteSource, fileSource } from "./source.ts";
import { decompressed } from "./zstd.ts";

export interface Attributes {
  mode: number;
  uid: number;
  gid: number;
  /** In seconds. */
  atime: number;
  mtime: number;
}

export interface Replacement {
  path: string;
  /** The file as it was when `content` was planned. None if it is to be created. */
  original: OpenedFile | undefined;
  /** None if it is to be removed. */
  content: ByteSource | undefined;
  attributes: Attributes;
}

export interface StagedFile extends Omit<Replacement, "content"> {
  /** The path with links resolved, so that a symlink stays one. */
  target: string;
  temporary: string;
  /** None if the file is to be removed. */
  digest: Digest | undefined;
  /** The folders that were made for it, innermost first. */
  newFolders: string[];
}

export function attributesOf({ mode, uid, gid, atimeNs, mtimeNs }: fs.BigIntStats): Attributes {
  // Times are set in whole microseconds, rounded down: the extra half keeps float error from losing one.
  const seconds = (nanoseconds: bigint): number => (Number(nanoseconds / 1000n) + 0.5) / 1e6;
  const times = { atime: seconds(atimeNs), mtime: seconds(mtimeNs) };
  return { mode: Number(mode) & 0o7777, uid: Number(uid), gid: Number(gid), ...times };
}

/** Releasing the lock removes the temporary files that are left, and the new folders that are empty. */
export function stage(lock: RepairLock, replacements: readonly Replacement[]): StagedFile[] {
  const files = replacements.map((each) => {
    const target = realPathOf(each.path);
    if (each.original) checkReplaceable(target, each.original.stats);
    return { ...each, target, newFolders: each.original ? [] : missingFolders(dirname(target)) };
  });
  lock.announce({
    targets: files.map(({ target }) => target),
    removals: files.flatMap(({ content }, index) => (content ? [] : [index])),
    folders: files.flatMap(({ newFolders }) => newFolders),
  });
  return files.map(({ content, ...file }) => {
    for (const folder of file.newFolders.toReversed()) makeFolderLikeParent(folder);
    const temporary = lock.temporaryFor(file.target);
    return { ...file, temporary, digest: content && writeLike(temporary, content, file.attributes) };
  });
}

const missingFolders = (folder: string): string[] =>
  fs.existsSync(folder) ? [] : [folder, ...missingFolders(dirname(folder))];

function makeFolderLikeParent(folder: string): void {
  const { mode, uid, gid } = fs.statSync(dirname(folder));
  fs.mkdirSync(folder, { recursive: true, mode });
  if (fs.statSync(folder).uid !== uid) fs.chownSync(folder, uid, gid);
}

function checkReplaceable(target: string, stats: fs.BigIntStats): void {
  fs.accessSync(target, fs.constants.W_OK);
  if (stats.nlink > 1n)
    throw new StoreError(`the file has ${stats.nlink} hard links, which a repair would part; repair a copy instead`);
  const writer = holderOf(target, "write");
  if (writer) throw new StoreError(`${describeProcess(writer)} has ${target} open for writing; close it and try again`);
}

export function writeLike(path: string, content: ByteSource, { mode, uid, gid, atime, mtime }: Attributes): Digest {
  return writeNewFile(path, content, (file) => {
    const made = fs.fstatSync(file);
    if (made.uid !== uid || made.gid !== gid) fs.fchownSync(file, uid, gid);
    fs.fchmodSync(file, mode);
    // Hosts pick the session to continue by its mtime.
    fs.futimesSync(file, atime, mtime);
  });
}

/** What a reader would find in the file once it is in place. */
export function stagedContent({ temporary, digest, original }: StagedFile): ByteSource | undefined {
  const stored = digest && fileSource(temporary, digest.size);
  return stored && original?.kind === "zstd" ? decompressed(stored) : stored;
}
