import type { RuleInfo } from "./rule.ts";

/** What a host will load is its reader's knowledge, so the reader supplies each finding and its mend. */
export const unloadableRecord: RuleInfo = {
  name: "unloadable-record",
  summary: "The host will not load a record",
  finds:
    "A store that parses, or is empty, but that its host fails on or starts afresh: a byte order mark, a lost header, a missing field, a null, a gap in the ordinals, an empty or NUL-filled part file.",
  why: "Crashes, editors and older versions leave such records. The host stops before it makes a request, so it records no error.",
  repair: "Mends the record if nothing is lost. Removing it is unsafe.",
};
