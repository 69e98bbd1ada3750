import { basename, join } from "node:path";
import { textOf } from "../../storage/json/value.ts";
import type { Host } from "../host.ts";
import { expandHome, fieldsInFile, holdsAny, inHome, pathFromEnv } from "../locations.ts";
import { belongsToOpenClaw, type Dialect, isHeader, marksOhMyPi, marksOpenClaw } from "./dialect.ts";
import { readTranscriptFile } from "./read-file.ts";

const PI: Dialect = {
  disowns: (value) => marksOhMyPi(value) || marksOpenClaw(value),
  fallbackClashes: "texts-and-thinking",
};

export const pi: Host = {
  name: "pi",
  readLines: (file) =>
    isHeader(file.first) && !belongsToOpenClaw(file.path) ? readTranscriptFile(file, PI) : undefined,
  defaultStores() {
    const agent = pathFromEnv("PI_CODING_AGENT_DIR") ?? inHome(".pi", "agent");
    const configured = textOf(fieldsInFile(join(agent, "settings.json")).sessionDir);
    return [
      pathFromEnv("PI_CODING_AGENT_SESSION_DIR") ?? (configured ? expandHome(configured) : join(agent, "sessions")),
    ];
  },
  sessionEntries(folder, names) {
    if (basename(folder) === ".pi" && names.has("agent")) return ["agent"];
    return names.has("sessions") && holdsAny(names, "auth.json", "models.json", "settings.json")
      ? ["sessions"]
      : undefined;
  },
  reminder: () => "If the session is open in pi, reopen it: pi keeps its history in memory.",
};
