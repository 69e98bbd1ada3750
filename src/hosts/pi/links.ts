// A host follows parents from the last entry, and takes one that it cannot find for the start of the session.
import type { JsonEdit } from "../../json/edit.ts";
import { shortHash } from "../../model/ids.ts";
import type { LoadFault } from "../session.ts";
import type { Entry } from "./entry.ts";
import type { Break, Transcript } from "./transcript.ts";

function descendsFrom(entry: Entry | undefined, ancestor: Entry): boolean {
  for (let each = entry; each; each = each.parent) if (each === ancestor) return true;
  return false;
}

function faultOf({ entry, previous, hasId }: Break, hasGoneOn: boolean): LoadFault {
  const edits: JsonEdit[] = [{ op: "set", pointer: "/parentId", value: previous.id }];
  if (!hasId) edits.push({ op: "set", pointer: "/id", value: entry.id });
  return {
    place: entry.ref,
    pointer: "/parentId",
    message: "the entry's parent is lost, so the host replays nothing from before it",
    // A session that still has answers after the break resumes, and may have been carried on without the rest.
    severity: hasGoneOn ? "warning" : "error",
    mend: {
      safety: hasGoneOn ? "unsafe" : "safe",
      action: "link it to the entry before it",
      edits: [{ record: entry.ref, edits }],
    },
  };
}

/** Joins the active branch where it is broken, as the mends of the faults that it returns will. */
export function joinBreaks(transcript: Transcript): LoadFault[] {
  const open = new Map<Entry, Break>();
  for (const gap of transcript.breaks) {
    // The host finds a parent wherever it is stored, but never gets out of a circle.
    const later = transcript.entryWith(gap.parentId);
    if (later && !descendsFrom(later, gap.entry)) gap.entry.parent = later;
    else open.set(gap.entry, gap);
  }
  const joined: [Break, hasGoneOn: boolean][] = [];
  let hasGoneOn = false;
  for (let entry = open.size > 0 ? transcript.leaf : undefined; entry; entry = entry.parent) {
    hasGoneOn ||= entry.outcome === "answered";
    const gap = open.get(entry);
    if (!gap || descendsFrom(gap.previous, entry)) continue;
    entry.parent = gap.previous;
    if (!gap.hasId) entry.id = shortHash(`line ${entry.id}`).slice(0, 8);
    joined.push([gap, hasGoneOn]);
  }
  return joined.reverse().map((each) => faultOf(...each));
}
