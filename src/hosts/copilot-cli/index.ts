import { basename, dirname, join } from "node:path";
import type { JsonObject } from "../../json/value.ts";
import { fieldsOf, textOf } from "../../json/value.ts";
import { numbered } from "../../model/item.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { Host, LinesFile } from "../host.ts";
import { inHome, pathFromEnv } from "../locations.ts";
import type { StoredSession } from "../session.ts";
import { storedReplay } from "../session.ts";
import { eventEdits } from "./edits.ts";
import { EventLog } from "./event-log.ts";
import { sessionUser } from "./live.ts";

const STORE = "session-state";
const EVENTS = "events.jsonl";

const sessionIdOf = (first: JsonObject): string | undefined =>
  first.type === "session.start" ? textOf(fieldsOf(first.data).sessionId) : undefined;

function readEvents(file: LinesFile, replaysReasoning: boolean): StoredSession {
  const { path, files, first, mode } = file;
  const id = sessionIdOf(first) ?? "";
  const log = new EventLog(replaysReasoning, mode);
  const damages: Damage[] = [];
  for (const { value, ref } of recordsOf(path, files.content(path), damages)) log.play(value, ref);
  // Only the last resume tells, and it rarely says so.
  if (log.keepsReasoning && !replaysReasoning) return readEvents(file, true);

  const traits = {
    followerIds: "rewrite",
    orphanRepair: "none",
    changes: ["drop", "set-id", "add-output"],
    leadingItems: 0,
  } as const;
  return {
    id,
    replays: [
      storedReplay(
        {
          ...traits,
          protocol: log.protocol,
          turns: log.lastError && [
            {
              outcome: "error",
              error: log.lastError,
              place: log.lastError.place,
              protocol: "responses",
              provider: undefined,
              inputEnd: undefined,
              stamp: "",
            },
          ],
          items: numbered(log.items),
        },
        (changes) => eventEdits(log, changes),
      ),
    ],
    damages,
    failsOnDamage: true,
    unchecked: log.unknown.notes,
  };
}

export const copilotCli: Host = {
  name: "copilot-cli",
  lines: {
    opensWith: (first) => sessionIdOf(first) !== undefined,
    idOf: sessionIdOf,
    read: (file) => readEvents(file, false),
  },
  defaultStores: () => [join(pathFromEnv("COPILOT_HOME") ?? inHome(".copilot"), STORE)],
  sessionEntries(folder, names) {
    if (names.has(STORE)) return [STORE];
    const isSessionFolder = basename(dirname(folder)) === STORE || (names.has(EVENTS) && names.has("workspace.yaml"));
    return isSessionFolder ? [EVENTS] : undefined;
  },
  inUse: sessionUser,
};
