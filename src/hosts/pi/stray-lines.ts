// Lines that hold no entry and are not damaged either, and so never reach the transcript.
import { parseRecord } from "../../json/parse.ts";
import { isObject } from "../../json/value.ts";
import { linesOf } from "../../storage/lines.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { StoreFile } from "../host.ts";
import type { LoadFault } from "../session.ts";
import type { Dialect } from "./dialect.ts";

/** `first` and `last` are the file's outermost records, and `hasTitle` says that the first is a title line. */
export interface Bounds {
  first: RecordRef;
  last: RecordRef;
  hasTitle: boolean;
}

function whyFatal(value: unknown, { start }: RecordRef, bounds: Bounds, { failsOn }: Dialect): string | undefined {
  const isBefore = start < bounds.first.start;
  if (isBefore && bounds.hasTitle) return "a line stands before the title line";
  if (value === undefined || isObject(value)) return undefined;
  if (value === null) return failsOn?.("null-line", undefined) ? "the line holds null" : undefined;
  // The host takes it for the header, or for the entry that the replay ends in.
  const isAtAnEnd = isBefore || start > bounds.last.start;
  return value && isAtAnEnd && failsOn?.("header", undefined) ? "the line holds no entry" : undefined;
}

export function strayLineFaults({ path, files }: StoreFile, bounds: Bounds, dialect: Dialect): LoadFault[] {
  const faults: LoadFault[] = [];
  for (const { ref, bytes } of linesOf(path, files.content(path))) {
    const value = parseRecord(bytes);
    const message = whyFatal(value, ref, bounds, dialect);
    if (!message) continue;
    const safety = value === null || bytes.toString().trim() === "" ? "safe" : "unsafe";
    const mend = {
      safety,
      action: "remove the line",
      edits: [{ record: ref, remove: true }],
    } satisfies LoadFault["mend"];
    faults.push({ place: ref, pointer: "", message, mend });
  }
  return faults;
}
