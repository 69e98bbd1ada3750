import { basename, dirname, join } from "node:path";
import { fieldsOf, textOf } from "../../json/value.ts";
import { numbered } from "../../model/item.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import { type Host, type LinesFile, type StoredSession, storedReplay } from "../host.ts";
import { inHome, pathFromEnv } from "../locations.ts";
import { eventEdits } from "./edits.ts";
import { EventLog } from "./event-log.ts";
import { sessionUser } from "./live.ts";

const STORE = "session-state";
const EVENTS = "events.jsonl";

function readEvents(file: LinesFile, replaysReasoning: boolean): StoredSession | undefined {
  const { path, files, first } = file;
  const id = first.type === "session.start" ? textOf(fieldsOf(first.data).sessionId) : undefined;
  if (id === undefined) return undefined;
  const log = new EventLog(replaysReasoning);
  const damages: Damage[] = [];
  for (const { value, ref } of recordsOf(path, files.content(path), damages)) log.play(value, ref);
  // Only the last resume tells, and it rarely says so.
  if (log.keepsReasoning && !replaysReasoning) return readEvents(file, true);

  const traits = { followerIds: "rewrite", orphanRepair: "none", canAddOutputs: true, leadingItems: 0 } as const;
  return {
    id,
    replays: [storedReplay({ ...traits, items: numbered(log.items) }, (changes) => eventEdits(log, changes))],
    damages,
    failsOnDamage: true,
    lastError: log.lastError,
    unchecked: log.unknown.notes,
  };
}

export const copilotCli: Host = {
  name: "copilot-cli",
  readLines: (file) => readEvents(file, false),
  defaultStores: () => [join(pathFromEnv("COPILOT_HOME") ?? inHome(".copilot"), STORE)],
  sessionEntries(folder, names) {
    if (names.has(STORE)) return [STORE];
    const isSessionFolder = basename(dirname(folder)) === STORE || (names.has(EVENTS) && names.has("workspace.yaml"));
    return isSessionFolder ? [EVENTS] : undefined;
  },
  inUse: sessionUser,
};
