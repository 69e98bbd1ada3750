import { setImmediate } from "node:timers/promises";
import type { Progress, ScanOptions } from "./options.ts";

const BREATH_MS = 40;

/** Stores are read synchronously, which is fastest. Between them this lets signals and the progress line through. */
export class Pacer {
  readonly #options: ScanOptions;
  #lastBreath = Date.now();

  constructor(options: ScanOptions) {
    this.#options = options;
  }

  /** False once the run should stop. */
  async next(progress: Progress): Promise<boolean> {
    this.#options.onProgress?.(progress);
    if (Date.now() - this.#lastBreath > BREATH_MS) {
      await setImmediate();
      this.#lastBreath = Date.now();
    }
    return this.#options.signal?.aborted !== true;
  }
}

export const INTERRUPTED = "interrupted before this store; no session is half written, so run the command again";
