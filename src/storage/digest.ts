import { createHash } from "node:crypto";
import type { ByteSource } from "./source.ts";

export interface Digest {
  sha256: string;
  size: number;
}

/** Reads the source once. `consume` sees each chunk on the way, so a copy needs no second pass. */
export function digestOf(source: ByteSource, consume?: (chunk: Buffer) => void): Digest {
  const hash = createHash("sha256");
  let size = 0;
  for (const chunk of source()) {
    hash.update(chunk);
    size += chunk.length;
    consume?.(chunk);
  }
  return { sha256: hash.digest("hex"), size };
}

export function sha256(content: Buffer | string): string {
  return createHash("sha256").update(content).digest("hex");
}
