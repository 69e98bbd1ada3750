import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { errorCode } from "../common/errors.ts";

/** The path with links resolved as far as it exists, since a file may be yet to make, or removed. */
export function realPathOf(path: string): string {
  try {
    return fs.realpathSync.native(path);
  } catch (error) {
    const full = resolve(path);
    if (errorCode(error) !== "ENOENT" || dirname(full) === full) throw error;
    return join(realPathOf(dirname(full)), basename(full));
  }
}
