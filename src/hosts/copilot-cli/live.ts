import { dirname, join } from "node:path";
import { recentUnseenOwnerOf, runningOwnerOf } from "../../storage/live/host-locks.ts";
import { holderOf } from "../../storage/live/open-files.ts";
import { describeProcess } from "../../storage/processes.ts";
import { namesIn } from "../locations.ts";

export function sessionUser(path: string): string | undefined {
  for (const name of namesIn(dirname(path))) {
    const pid = /^inuse\.(\d+)\.lock$/.exec(name)?.[1];
    if (!pid) continue;
    const lock = { path: join(dirname(path), name), pid: Number(pid) };
    // Newer versions also keep this file open, which shows whatever their process is numbered here.
    const holder = holderOf(join(dirname(path), `inuse.${pid}.hold`), "any");
    const user = holder
      ? `${describeProcess(holder)} holds ${lock.path}`
      : (runningOwnerOf(lock) ?? recentUnseenOwnerOf(lock, path));
    if (user) return `${user}; close that session in Copilot CLI`;
  }
  return undefined;
}
