import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { attempt } from "../../common/errors.ts";
import { describeProcess, holderOf, isRunning } from "../../storage/processes.ts";

export function sessionUser(path: string): string | undefined {
  const lock = join(dirname(path), `.${basename(path)}.lock`);
  const pid = Number.parseInt(attempt(() => fs.readFileSync(lock, "utf8")) ?? "", 10);
  if (isRunning(pid)) return `${describeProcess(pid)} holds ${lock}; close that session in oh-my-pi`;
  const holder = holderOf(path, "any");
  return holder ? `${describeProcess(holder)} has the file open; close that session in oh-my-pi` : undefined;
}
