// What a file itself tells about a host that cannot be seen.
import fs from "node:fs";
import { attempt } from "../../common/errors.ts";

/** Linux's numbers for NFS, SMB, CIFS, SMB2, 9p, FUSE (virtiofs and sshfs among them), Ceph, AFS and VirtualBox. */
const SHARED_FILE_SYSTEMS = new Set([
  0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x01021997, 0x65735546, 0x00c36400, 0x5346414f, 0x786f4256,
]);

/** Whether another machine or VM may have the file open, where no look at processes can tell. */
export function isOnSharedDisk(path: string): boolean {
  if (process.platform === "win32") return fs.realpathSync.native(path).startsWith("\\\\");
  return process.platform === "linux" && SHARED_FILE_SYSTEMS.has((attempt(() => fs.statfsSync(path).type) ?? 0) >>> 0);
}

/** The files of one copy get their times within about this long. */
export const COPY_MS = 1000;

/** When the file was last written where it lies. A copy is fresh though no host touched it, and gives 0. */
export function lastWrittenInPlace(path: string): number {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  return stats && stats.mtimeMs - stats.birthtimeMs > COPY_MS ? stats.mtimeMs : 0;
}

export const MINUTE_MS = 60_000;

/** A clock that is a little ahead still gives a recent time; one that is far ahead must not block for ever. */
export const isWithin = (spanMs: number, time: number): boolean => Math.abs(Date.now() - time) < spanMs;
