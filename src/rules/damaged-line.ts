import type { Safety } from "../model/finding.ts";
import type { RuleInfo } from "./rule.ts";

export const damagedLine: RuleInfo = {
  name: "damaged-line",
  summary: "A JSONL line does not parse",
  finds:
    "A line that is torn, padded with NUL bytes, glued to the next record, or split by raw newlines in a string. It is an error where the host then fails to load the session, and a warning where the host skips the line.",
  why: "A crash or a full disk interrupts a write. A host that skips the line also loses the whole records on it.",
  repair:
    "Removes NULs, parts glued records and rejoins split ones, which loses nothing. Removing a torn record is unsafe; whole records on its line are kept.",
};

export const LINE_DAMAGE = {
  nuls: { message: "line holds NUL bytes", safety: "safe", action: "remove the NUL bytes" },
  glued: {
    message: "records are glued together on one line",
    safety: "safe",
    action: "put each record on its own line",
  },
  split: { message: "a record is split by raw newlines", safety: "safe", action: "rejoin the record" },
  torn: { message: "line is torn, or is not JSON", safety: "unsafe", action: "remove the torn record" },
} as const satisfies Record<string, { message: string; safety: Safety; action: string }>;
