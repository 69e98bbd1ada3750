import fs from "node:fs";
import { StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";

/** A host's locks lie beside the file as the host knows it, which may be either end of a symlink. */
export function refuseIfInUse(host: Host, paths: Iterable<string>, id: string): void {
  for (const path of host.inUse ? paths : []) {
    const user = host.inUse?.(path, id) ?? host.inUse?.(fs.realpathSync.native(path), id);
    if (user) throw new StoreError(`in use, so not written: ${user}`);
  }
}
