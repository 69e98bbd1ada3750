// A log that has lost its `session.start` event. Its folder gives the ID, which is all that the host needs of it.
import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../json/value.ts";
import type { JsonRecord } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { StoreFile } from "../host.ts";
import type { LoadFault } from "../session.ts";
import { isTime, isUuid } from "./mend-event.ts";

function newHeader(sessionId: string, next: JsonObject = {}): JsonObject {
  const timestamp = isTime(next.timestamp) ? next.timestamp : new Date().toISOString();
  return {
    type: "session.start",
    data: { sessionId, version: 1, producer: "copilot-agent", copilotVersion: "unknown", startTime: timestamp },
    id: isUuid(next.parentId) ? next.parentId : randomUUID(),
    timestamp,
    parentId: null,
  };
}

/** `torn` is what is left of the header, and is written over. */
export function lostHeader(id: string, first: JsonRecord, torn: Damage | undefined): LoadFault {
  const header = newHeader(id, first.value);
  const edit = torn ? { record: torn.place, replaceWith: header } : { record: first.ref, prepend: [header] };
  return {
    place: edit.record,
    pointer: "",
    message: `the session.start event is ${torn ? "damaged" : "not the first"}`,
    mend: { safety: "safe", action: "rebuild it from the folder's name", edits: [edit] },
  };
}

/** For a file with no whole event in it. */
export function lostLog(id: string, { path, files }: StoreFile): LoadFault {
  const isBlank = files.bytes(path).every((byte) => byte <= 0x20);
  const content = `${JSON.stringify(newHeader(id))}\n`;
  return {
    place: { path, line: 1 },
    pointer: "",
    message: "the log holds no event",
    mend: {
      safety: isBlank ? "safe" : "unsafe",
      action: "start it anew, with no conversation",
      edits: [{ op: "writeFile", path, content }],
    },
  };
}
