import { basename, join } from "node:path";
import { textOf } from "../../json/value.ts";
import type { Host } from "../host.ts";
import { expandHome, fieldsInFile, holdsAny, inHome, namesIn, pathFromEnv } from "../locations.ts";
import type { Dialect } from "./dialect.ts";
import { belongsToOpenClaw, isHeader, marksOhMyPi, marksOpenClaw } from "./marks.ts";
import { readTranscriptFile } from "./read-file.ts";

const PI: Dialect = {
  disowns: (value) => (marksOhMyPi(value) ? "oh-my-pi" : marksOpenClaw(value) ? "openclaw" : undefined),
  fallbackClashes: "texts-and-thinking",
};

export const pi: Host = {
  name: "pi",
  lines: {
    opensWith: (first, path) => isHeader(first) && !belongsToOpenClaw(path),
    read: (file) => readTranscriptFile(file, PI),
  },
  defaultStores() {
    const agent = pathFromEnv("PI_CODING_AGENT_DIR") ?? inHome(".pi", "agent");
    const configured = textOf(fieldsInFile(join(agent, "settings.json")).sessionDir);
    return [
      pathFromEnv("PI_CODING_AGENT_SESSION_DIR") ?? (configured ? expandHome(configured) : join(agent, "sessions")),
    ];
  },
  sessionEntries(folder, names) {
    if (basename(folder) === ".pi" && names.has("agent")) return ["agent"];
    if (!names.has("sessions") || !holdsAny(names, "auth.json", "models.json", "settings.json")) return undefined;
    // Any project may have those names, so it also takes pi's own way of naming folders.
    const isAgentFolder =
      basename(folder) === "agent" || namesIn(join(folder, "sessions")).some((name) => /^--.*--$/.test(name));
    return isAgentFolder ? ["sessions"] : undefined;
  },
  reminder: () => "If the session is open in pi, reopen it: pi keeps its history in memory.",
};
