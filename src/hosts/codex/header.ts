// The first line of a rollout.
import { fieldsOf, type JsonObject } from "../../json/value.ts";

const EARLY_KEYS = new Set(["id", "timestamp", "instructions", "git", "cwd", "originator", "cli_version"]);

/** The earliest versions wrote a bare header, and bare items after it. */
export const isEarlyHeader = (line: JsonObject): boolean =>
  typeof line.id === "string" &&
  typeof line.timestamp === "string" &&
  Object.keys(line).every((key) => EARLY_KEYS.has(key));

export function headerIn(line: JsonObject): JsonObject | undefined {
  if (line.type === "session_meta") return fieldsOf(line.payload);
  return isEarlyHeader(line) ? line : undefined;
}

export const isPaginated = (header: JsonObject): boolean => header.history_mode === "paginated";

/** The point in another rollout up to which a fork, or a reverted thread, shares its history. */
export interface Base {
  rollout: string;
  offset: number;
  /** Of the first record that is not shared. */
  ordinal: number;
}

export function baseOf(header: JsonObject): Base | undefined {
  const { thread_id: rollout, end_byte_offset: offset, end_ordinal_exclusive: ordinal } = fieldsOf(header.history_base);
  return typeof rollout === "string" && typeof offset === "number"
    ? { rollout, offset, ordinal: Number(ordinal) }
    : undefined;
}
