import fs from "node:fs";
import { attempt, errorCode } from "../common/errors.ts";

/** Whether this system shows which files a process has open. */
export const SEES_OPEN_FILES = process.platform === "linux";

function statFields(pid: number): string[] | undefined {
  const stat = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  // The name before the last parenthesis may hold spaces.
  return stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
}

const START_TICKS_FIELD = 19;

/** With its number, this tells a process from any later one, where the system shows it. */
export function startTicksOf(pid: number): number | undefined {
  const ticks = statFields(pid)?.[START_TICKS_FIELD];
  return ticks === undefined ? undefined : Number(ticks);
}

/** With `startTicks`, a process that merely reuses the number counts as gone, where the system can tell. */
export function isRunning(pid: unknown, startTicks?: unknown): pid is number {
  if (typeof pid !== "number" || !Number.isInteger(pid) || pid <= 0) return false;
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return false;
  }
  const fields = statFields(pid);
  if (!fields) return true;
  return fields[0] !== "Z" && (typeof startTicks !== "number" || Number(fields[START_TICKS_FIELD]) === startTicks);
}

export function describeProcess(pid: number): string {
  const name = attempt(() => fs.readFileSync(`/proc/${pid}/comm`, "utf8").trim());
  return name ? `process ${pid} (${name})` : `process ${pid}`;
}

interface Descriptor {
  pid: number;
  fd: string;
}

const SNAPSHOT_LIFE_MS = 200;
let snapshot: { takenAt: number; byPath: Map<string, Descriptor[]> } | undefined;

/** One look at every process serves a burst of repairs; a look for each file would dominate a large run. */
function openDescriptors(): Map<string, Descriptor[]> {
  if (snapshot && Date.now() - snapshot.takenAt < SNAPSHOT_LIFE_MS) return snapshot.byPath;
  const byPath = new Map<string, Descriptor[]>();
  const pids = (attempt(() => fs.readdirSync("/proc")) ?? []).map(Number);
  for (const pid of pids.filter((each) => each > 0 && each !== process.pid)) {
    for (const fd of attempt(() => fs.readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const path = attempt(() => fs.readlinkSync(`/proc/${pid}/fd/${fd}`));
      if (path?.startsWith("/")) byPath.set(path, [...(byPath.get(path) ?? []), { pid, fd }]);
    }
  }
  snapshot = { takenAt: Date.now(), byPath };
  return byPath;
}

export function forgetOpenFiles(): void {
  snapshot = undefined;
}

function isWritable({ pid, fd }: Descriptor): boolean {
  const flags = /^flags:\s*(\d+)/m.exec(attempt(() => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8")) ?? "");
  return (Number.parseInt(flags?.[1] ?? "0", 8) & (fs.constants.O_WRONLY | fs.constants.O_RDWR)) !== 0;
}

/** Another process that has the file open, if the system shows one. */
export function holderOf(path: string, access: "any" | "write"): number | undefined {
  const real = SEES_OPEN_FILES ? attempt(() => fs.realpathSync.native(path)) : undefined;
  if (!real) return undefined;
  return openDescriptors()
    .get(real)
    ?.find((descriptor) => access === "any" || isWritable(descriptor))?.pid;
}
