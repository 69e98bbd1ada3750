import { createRequire } from "node:module";
import type { Progress } from "../scan/options.ts";

const LARGE_STORE_BYTES = 100e6;

/**
 * V8 lets the heap grow to four times what is live before it collects. That is right for small stores,
 * but for a very large one it is most of the memory used, so from then on it is told to collect sooner.
 */
export function memoryWatch(): (progress: Progress) => void {
  let before = 0;
  return ({ bytes }) => {
    if (bytes - before > LARGE_STORE_BYTES) {
      const v8 = createRequire(import.meta.url)("node:v8") as typeof import("node:v8");
      v8.setFlagsFromString("--heap-growing-percent=10 --semi-space-growth-factor=1");
    }
    before = bytes;
  };
}
