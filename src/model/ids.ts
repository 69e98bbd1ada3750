import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";

const HASH_LENGTH = 16;

/** Not Node's own hash, because the sanitizer runs in any JavaScript runtime and must give the same IDs. */
export const shortHash = (text: string): string => bytesToHex(sha256(text).subarray(0, HASH_LENGTH / 2));

export const derivedLength = (prefix: string): number => prefix.length + 1 + HASH_LENGTH;

/** The same old ID always gives the same new one, so copies of an item in other files still agree. */
export const deriveId = (prefix: string, from: string): string => `${prefix}_${shortHash(from)}`;

/** Whether an ID has the shape that `deriveId` gives. A few servers issue that shape too, so it is only a hint. */
export function isDerivedId(id: unknown): boolean {
  return typeof id === "string" && /^[a-z]+_[0-9a-f]{16}$/.test(id);
}

export function hasPlainCharacters(id: string): boolean {
  return /^[A-Za-z0-9_-]+$/.test(id);
}
