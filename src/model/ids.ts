import { createHash } from "node:crypto";
import { KNOWN_PREFIXES } from "./item-types.ts";

const HASH_LENGTH = 16;

export const derivedLength = (prefix: string): number => prefix.length + 1 + HASH_LENGTH;

/** The same old ID always gives the same new one, so copies of an item in other files still agree. */
export function deriveId(prefix: string, from: string): string {
  return `${prefix}_${createHash("sha256")
    .update(from)
    .digest()
    .toString("hex", 0, HASH_LENGTH / 2)}`;
}

/** Whether an ID has the shape that `deriveId` gives, which no server issues. */
export function isDerivedId(id: unknown): boolean {
  return typeof id === "string" && /^[a-z]+_[0-9a-f]{16}$/.test(id);
}

export function hasPlainCharacters(id: string): boolean {
  return /^[A-Za-z0-9_-]+$/.test(id);
}

/** Base64 of 16 bytes or more, and no ordinary prefixed ID. */
export function looksConnectionBound(id: string): boolean {
  if (id.length < 24) return false;
  const underscore = id.indexOf("_");
  if (underscore > 0 && KNOWN_PREFIXES.has(id.slice(0, underscore)) && hasPlainCharacters(id)) return false;
  return /^[A-Za-z0-9+/_-]+={0,2}$/.test(id) && Buffer.byteLength(id, "base64") >= 16;
}
