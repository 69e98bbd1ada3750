import { StoreError } from "./errors.ts";

export const MIB = 1024 * 1024;
export const MAX_RECORD_BYTES = 256 * MIB;
/** Parsing costs about 100 bytes a level, so a record of nothing but brackets could exhaust memory. */
export const MAX_NESTING = 500_000;
export const MAX_DAMAGED_LINES = 10_000;

export function refuseOversized(bytes: number, what: string): void {
  if (bytes > MAX_RECORD_BYTES) throw new StoreError(`${what} is over the limit of ${MAX_RECORD_BYTES / MIB} MiB`);
}
