import fs from "node:fs";
import { basename, join } from "node:path";
import { describeProcess, holderOf, SEES_OPEN_FILES } from "../../storage/processes.ts";
import { homeOf } from "./home.ts";

/** Where open files cannot be seen, a rollout that changed this recently counts as live. */
const RECENT_MS = 2 * 60 * 1000;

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
