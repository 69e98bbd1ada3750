import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt } from "../common/errors.ts";

/** The path with links resolved as far as it exists, since a file may be yet to make, or removed. */
export function realPathOf(path: string): string {
  const full = resolve(path);
  return (
    attempt(() => fs.realpathSync.native(path)) ??
    (dirname(full) === full ? full : join(realPathOf(dirname(full)), basename(full)))
  );
}
