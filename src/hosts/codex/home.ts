// What lies around a rollout in Codex's home folder: its parents and its lock.
import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt } from "../../storage/errors.ts";
import { describeProcess, holderOf, SEES_OPEN_FILES } from "../../storage/processes.ts";
import { namesIn } from "../locations.ts";

export const STORE_FOLDERS = ["sessions", "archived_sessions"];
const ROLLOUT_ID = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl(\.zst)?$/i;
/** Where open files cannot be seen, a rollout that changed this recently counts as live. */
const RECENT_MS = 2 * 60 * 1000;

function homeOf(path: string): string | undefined {
  for (let folder = dirname(resolve(path)); folder !== dirname(folder); folder = dirname(folder))
    if (STORE_FOLDERS.includes(basename(folder))) return dirname(folder);
  return undefined;
}

function indexRollouts(folders: string[], recursive: boolean): Map<string, string> {
  const byId = new Map<string, string>();
  for (const folder of folders) {
    const names = recursive
      ? (attempt(() => fs.readdirSync(folder, { recursive, encoding: "utf8" })) ?? [])
      : namesIn(folder);
    // Sorted, so that the plain form comes before the compressed one, and wins as it does in Codex.
    for (const name of names.sort()) {
      const id = ROLLOUT_ID.exec(name)?.[1];
      if (id && !byId.has(id)) byId.set(id, join(folder, name));
    }
  }
  return byId;
}

/** Listing the home folder again for each of thousands of forks would take minutes. */
const INDEX_LIFE_MS = 2000;
let lastIndex: { key: string; takenAt: number; byId: Map<string, string> } | undefined;

export function findRollout(id: string, near: string): string | undefined {
  const home = homeOf(near);
  const folders = home ? STORE_FOLDERS.map((name) => join(home, name)) : [dirname(resolve(near))];
  const key = folders.join();
  const known = lastIndex?.byId.get(id);
  const isCurrent =
    lastIndex?.key === key && Date.now() - lastIndex.takenAt < INDEX_LIFE_MS && (!known || fs.existsSync(known));
  if (!isCurrent) lastIndex = { key, byId: indexRollouts(folders, home !== undefined), takenAt: Date.now() };
  return lastIndex?.byId.get(id);
}

export function rolloutUser(path: string, threadId: string): string | undefined {
  const close = "close that thread in Codex, and its background server";
  const home = homeOf(path);
  const thread = /^rollout-.{19}-([0-9a-f-]{36})/.exec(basename(path))?.[1] ?? basename(threadId);
  const lock = home && join(home, "thread-writer-locks", `${thread}.lock`);
  if (SEES_OPEN_FILES) {
    const lockHolder = lock && holderOf(lock, "any");
    if (lockHolder) return `${describeProcess(lockHolder)} holds ${lock}; ${close}`;
    const holder = holderOf(path, "any");
    return holder ? `${describeProcess(holder)} has ${path} open; ${close}` : undefined;
  }
  if (lock && fs.existsSync(lock)) return `Codex may hold ${lock}; ${close}. After a crash, start and quit Codex once`;
  const isRecent = Date.now() - fs.statSync(path).mtimeMs < RECENT_MS;
  return isRecent ? `it changed in the last two minutes, so Codex may have it open; ${close}, and wait` : undefined;
}
