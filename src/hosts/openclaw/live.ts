import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { sha256 } from "../../storage/digest.ts";
import { describeProcess, isRunning } from "../../storage/processes.ts";
import { fieldsInFile, namesIn, pathFromEnv } from "../locations.ts";

/** After this long OpenClaw itself takes a lock for abandoned. */
const LOCK_LIFE_MS = 30 * 60 * 1000;

/** Both kinds of store lie in `<state>/agents/<agent>/<folder>/`. */
const stateFolderOf = (path: string): string => resolve(path, "../../../..");

function holderOfLock(lock: string): string | undefined {
  const { pid, starttime } = fieldsInFile(lock);
  return isRunning(pid, starttime) ? `${describeProcess(pid)} holds ${lock}` : undefined;
}

export function sessionLockHolder(path: string): string | undefined {
  const lock = `${path}.lock`;
  const stats = fs.statSync(lock, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const isBeingWritten = fieldsInFile(lock).pid === undefined && Date.now() - stats.mtimeMs < LOCK_LIFE_MS;
  const holder = isBeingWritten ? `a process that is not yet named holds ${lock}` : holderOfLock(lock);
  return holder && `${holder}; let that OpenClaw turn end, or stop the gateway`;
}

export function databaseLockHolder(path: string): string | undefined {
  const folder = join(stateFolderOf(path), "tmp");
  const locks = namesIn(folder).filter((name) => /^openclaw(-\d+)?$/.test(name));
  const holder = locks.map((name) => holderOfLock(join(folder, name, "gateway.state.lock"))).find(Boolean);
  return holder && `${holder}; stop OpenClaw's gateway`;
}

export function gatewayReminder(path: string): string | undefined {
  const config = pathFromEnv("OPENCLAW_CONFIG_PATH") ?? join(stateFolderOf(path), "openclaw.json");
  const folder = join(tmpdir(), process.getuid ? `openclaw-${process.getuid()}` : "openclaw");
  const { pid } = fieldsInFile(join(folder, `gateway.${sha256(config).slice(0, 8)}.lock`));
  return isRunning(pid)
    ? `OpenClaw's gateway is running as ${describeProcess(pid)}: restart it to load the repair.`
    : undefined;
}
