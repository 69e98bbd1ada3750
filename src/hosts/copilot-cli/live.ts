import { dirname, join } from "node:path";
import { describeProcess, isRunning } from "../../storage/processes.ts";
import { namesIn } from "../locations.ts";

export function sessionUser(path: string): string | undefined {
  for (const name of namesIn(dirname(path))) {
    const pid = Number(/^inuse\.(\d+)\.lock$/.exec(name)?.[1]);
    if (isRunning(pid))
      return `${describeProcess(pid)} holds ${join(dirname(path), name)}; close that session in Copilot CLI`;
  }
  return undefined;
}
