import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { JsonRecord } from "../../storage/jsonl.ts";
import type { StoreFile } from "../host.ts";
import { type LoadFault, type StoredSession, storedReplay } from "../session.ts";
import { eventEdits } from "./edits.ts";
import { EventFile } from "./event-file.ts";
import { EventLog } from "./event-log.ts";
import { idByFolder, readWorkspace } from "./folder.ts";
import { lostHeader, lostLog } from "./header.ts";
import { replayOf } from "./replay.ts";

const isHeader = ({ type }: JsonObject): boolean => type === "session.start";

export const idInHeader = (event: JsonObject): string | undefined =>
  (isHeader(event) && textOf(fieldsOf(event.data).sessionId)) || undefined;

/** The host resumes by the folder's name, so a header that has lost its ID gets that one. */
function withSessionId(fault: LoadFault, first: JsonRecord, id: string): LoadFault {
  const { place, pointer, mend } = fault;
  if (place !== first.ref || pointer !== "/data/sessionId" || !mend) return fault;
  return { ...fault, mend: { ...mend, edits: [{ record: first.ref, edits: [{ op: "set", pointer, value: id }] }] } };
}

export function readSession(file: StoreFile, id: string): StoredSession {
  const events = new EventFile(file);
  const log = new EventLog(file.mode);
  let first: JsonRecord | undefined;
  let last: JsonRecord | undefined;
  let hasHeader = false;
  for (last of events.events()) {
    first ??= last;
    hasHeader ||= isHeader(last.value);
    log.play(last);
  }
  const { version, damages } = events;
  const workspace = readWorkspace(file);
  const sideFaults = workspace.fault ? [workspace.fault] : [];
  const { cwd, name, summary } = workspace.fields;
  const about = {
    project: textOf(cwd) ?? log.project,
    title: textOf(name ?? summary)?.slice(0, 200) || log.title,
    updated: Date.parse(textOf(last?.value.timestamp) ?? "") || undefined,
  };
  const replay = replayOf(log, version);
  const replays = [storedReplay(replay, (changes) => eventEdits(file, replay.items, changes))];
  if (!first) return { id, about, replays, loadFaults: [lostLog(id, file), ...sideFaults] };

  const opening = first;
  const folderId = idByFolder(file.path) ?? id;
  const loadFaults = events.loadFaults.map((fault) => withSessionId(fault, opening, folderId));
  const opensDamaged = damages[0] !== undefined && damages[0].place.start <= first.ref.start;
  // Newer versions look further down for the header.
  if (!isHeader(first.value) && !(hasHeader && version.mendsReplay)) {
    const isTorn = opensDamaged && damages[0]?.records.length === 0 && !hasHeader;
    loadFaults.unshift(lostHeader(folderId, first, isTorn ? damages.shift() : undefined));
  }
  return {
    id,
    about,
    replays,
    loadFaults: loadFaults.concat(sideFaults),
    damages,
    failsOnDamage: opensDamaged || !version.skipsDamagedLines,
    unchecked: log.unknown.notes,
  };
}
