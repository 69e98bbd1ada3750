import fs from "node:fs";
import { basename, join } from "node:path";
import { attempt, causeOf, explained, StoreError } from "../../common/errors.ts";
import { digestOf } from "../digest.ts";
import { listFolder } from "../files.ts";
import { isRunning } from "../processes.ts";
import { type ByteSource, wholeFile } from "../source.ts";
import { type Copy, type Manifest, readManifest } from "./manifest.ts";
import { readUndone, type Undone } from "./undone.ts";

export interface Run {
  id: string;
  folder: string;
  createdAt: Date;
  /** For each entry of the manifest. */
  undone: (Undone | undefined)[];
  isUndone: boolean;
  manifest?: Manifest;
  problem?: string;
}

const RUN_ID = /^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)(\d{3})-[0-9a-f]{4}$/;

/** Oldest first. Folders with any other name are not ours, and are never listed or removed. */
function allRuns(root: string): Run[] {
  const names = explained(`cannot read the backup folder ${root}`, () => listFolder(root));
  const ids = names.filter((name) => RUN_ID.test(name));
  return ids.sort().map((id) => {
    const folder = join(root, id);
    const createdAt = new Date(id.replace(RUN_ID, "$1-$2-$3T$4:$5:$6.$7Z"));
    const run = { id, folder, createdAt, undone: [], isUndone: false };
    try {
      const manifest = readManifest(folder);
      const problem = "the backup is damaged: its manifest is cut short, so its last session cannot be restored";
      const inFolder = new Set(fs.readdirSync(folder));
      const undone = manifest.entries.map((_, index) => readUndone(folder, inFolder, index));
      return { ...run, manifest, undone, ...(manifest.isCutShort ? { problem } : { isUndone: undone.every(Boolean) }) };
    } catch (error) {
      return { ...run, problem: error instanceof StoreError ? error.message : `its manifest: ${causeOf(error)}` };
    }
  });
}

/** A run that was killed before it made a copy. */
function holdsNothing({ folder, manifest }: Run): boolean {
  const hasCopies = attempt(() => fs.readdirSync(folder).some((name) => name.endsWith(".original"))) ?? true;
  return !hasCopies && !manifest?.entries.length;
}

export function listRuns(root: string): Run[] {
  return allRuns(root).filter((run) => (run.problem || run.manifest?.entries.length) && !holdsNothing(run));
}

/** Removes the folders of killed runs that made no copy. One with a copy is left for `backups --prune`. */
export function clearAbandonedRuns(root: string): void {
  const MOMENT_MS = 60_000;
  for (const run of allRuns(root).filter(holdsNothing)) {
    const { manifest, createdAt } = run;
    if (manifest ? !isRunning(manifest.header.pid) : Date.now() - createdAt.getTime() > MOMENT_MS) removeRun(run);
  }
}

export function pruneRuns(root: string, olderThan: Date, isDryRun: boolean): Run[] {
  const old = allRuns(root).filter(({ createdAt }) => createdAt <= olderThan);
  for (const run of isDryRun ? [] : old) explained(`cannot remove ${run.folder}`, () => removeRun(run));
  return old;
}

function removeRun({ folder }: Run): void {
  fs.rmSync(folder, { recursive: true, force: true });
}

export function verifiedCopy({ folder }: Run, copy: Copy): ByteSource {
  const path = join(folder, basename(copy.name));
  return explained(`the backup ${path} is damaged`, () => {
    const source = wholeFile(path);
    if (digestOf(source).sha256 !== copy.sha256) throw new StoreError("it fails its checksum");
    return source;
  });
}
