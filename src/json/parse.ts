import { MAX_NESTING } from "../common/limits.ts";
import { endOfValue, skipSpace } from "./scanner.ts";
import { parseJson } from "./value.ts";

export function bomLength(bytes: Buffer): number {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
}

/** One stored record's value, or undefined if it is not JSON. */
export function parseRecord(bytes: Buffer): unknown {
  // The walk throws on nesting past the limit, which a shorter record cannot reach.
  if (bytes.length > MAX_NESTING) endOfValue(bytes, skipSpace(bytes, 0));
  return parseJson(bytes.toString());
}
