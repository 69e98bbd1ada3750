// The second half of a write: the staged files take the place of their targets.
import fs from "node:fs";
import { dirname } from "node:path";
import { attempt, causeOf, StoreError } from "../common/errors.ts";
import { appendDurably, renameOver, syncFolder } from "./durable.ts";
import type { RepairLock } from "./repair-lock.ts";
import { fingerprintAt, fingerprintOf, NO_FILE } from "./source.ts";
import { type StagedFile, writeLike } from "./stage.ts";

/** Some files were replaced and could not be put back, so the backup must be kept. */
export class PartlyReplacedError extends StoreError {}

const expectedFingerprint = ({ original }: StagedFile): string => (original ? fingerprintOf(original.stats) : NO_FILE);

function checkUnchanged(file: StagedFile): void {
  const found = file.original ? fingerprintOf(fs.statSync(file.target, { bigint: true })) : fingerprintAt(file.target);
  if (found !== expectedFingerprint(file))
    throw new StoreError("the file changed meanwhile, so its host may be running; close the host and try again");
}

/** Puts all the staged files in place, or none. */
export function commit(lock: RepairLock, files: readonly StagedFile[]): void {
  for (const file of files) checkUnchanged(file);
  if (files.length > 1) lock.beginCommit(files.map(expectedFingerprint));
  const replaced: { file: StagedFile; bytes: Buffer[] }[] = [];
  try {
    for (const file of files) {
      // The last rename is never taken back, so a lone large file is never held in memory.
      const bytes = file.original && file.digest && file !== files.at(-1) ? [fs.readFileSync(file.target)] : [];
      swapIn(file);
      replaced.push({ file, bytes });
    }
  } catch (error) {
    try {
      if (files.length > 1) lock.cancelCommit();
      for (const { file, bytes } of replaced) takeBack(file, bytes);
    } catch {
      if (replaced.length > 0) throw new PartlyReplacedError(`${causeOf(error)}; it is half written: run undo`);
    }
    throw error;
  }
  for (const folder of new Set(files.map(({ target }) => dirname(target)))) syncFolder(folder);
}

function swapIn(file: StagedFile): void {
  const { target, temporary, original, digest } = file;
  // A file is removed by taking the temporary name, from which it can come back until the lock is released.
  const [from, to] = digest ? [temporary, target] : [target, temporary];
  // Windows cannot rename over a file that we hold open.
  const old = original && digest && process.platform !== "win32" ? fs.openSync(target, "r") : undefined;
  try {
    checkUnchanged(file);
    renameOver(from, to, () => checkUnchanged(file));
    if (old !== undefined) attempt(() => carryOverLateAppend(old, target, Number(original?.stats.size)));
  } finally {
    if (old !== undefined) attempt(() => fs.closeSync(old));
  }
}

function takeBack({ target, temporary, original, digest, attributes }: StagedFile, bytes: Buffer[]): void {
  if (original && digest) writeLike(temporary, () => bytes, attributes);
  if (original) renameOver(temporary, target);
  else fs.rmSync(target);
}

/** A host can append between the last check and the rename. Those bytes went to the old file. */
function carryOverLateAppend(old: number, target: string, size: number): void {
  const late = Buffer.alloc(Math.max(0, fs.fstatSync(old).size - size));
  if (late.length > 0) appendDurably(target, late.subarray(0, fs.readSync(old, late, 0, late.length, size)));
}
