// What lies around a rollout in Codex's home folder.
import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt } from "../../common/errors.ts";
import { namesIn } from "../locations.ts";

export const STORE_FOLDERS = ["sessions", "archived_sessions"];
const ROLLOUT_ID = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl(\.zst)?$/i;

export function homeOf(path: string): string | undefined {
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
