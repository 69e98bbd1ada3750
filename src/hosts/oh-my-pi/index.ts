import { basename, join } from "node:path";
import { hideByVersion, isReasoning } from "../../model/item.ts";
import type { Host } from "../host.ts";
import { holdsAny, inHome, namesIn, pathFromEnv } from "../locations.ts";
import type { Dialect } from "../pi/dialect.ts";
import type { PiItem } from "../pi/entry.ts";
import { isTitleLine } from "../pi/marks.ts";
import { readTranscriptFile } from "../pi/read-file.ts";
import { sessionUser } from "./live.ts";
import { readRawItems } from "./payload.ts";

/** Without a title line the file may be opened by a version that sends whatever is stored. */
const UNTITLED: Dialect = {
  extend: readRawItems,
  replaysFailedTurns: true,
  dropsOrphans: true,
  fallbackClashes: "texts",
};

const TITLED: Dialect = { extend: readRawItems, separator: /[|\n]/, dropsOrphans: true, fallbackClashes: "none", hide };

/** The versions that write a title line send no item IDs, except in the signature of a message with no payload. */
function hide(item: PiItem): void {
  const { form, entry } = item.source;
  const hasPayload = entry.items.some(({ source }) => source.form === "raw" || source.copies);
  if (form === "thinking" && !hasPayload) return;
  item.idExposure = "dormant";
  const isDiscarded = entry.model?.provider === "github-copilot" || (form === "thinking" && !item.source.copies);
  if (isReasoning(item) && isDiscarded) hideByVersion(item);
}

function agentFolders(): string[] {
  const root = inHome(process.env.PI_CONFIG_DIR || ".omp");
  const profile = process.env.OMP_PROFILE || process.env.PI_PROFILE;
  const overridden = profile ? undefined : pathFromEnv("PI_CODING_AGENT_DIR");
  if (overridden) return [overridden];
  const dataHome = process.platform === "win32" ? undefined : pathFromEnv("XDG_DATA_HOME");
  const withProfiles = (base: string): string[] => {
    const profiles = profile ? [profile] : namesIn(join(base, "profiles"));
    return [base, ...profiles.map((name) => join(base, "profiles", name))];
  };
  return [
    ...withProfiles(root).map((base) => join(base, "agent")),
    ...(dataHome ? withProfiles(join(dataHome, "omp")) : []),
  ];
}

export const ohMyPi: Host = {
  name: "oh-my-pi",
  // A file with no title line is handed over by pi or OpenClaw, at the first mark of this fork.
  lines: {
    opensWith: isTitleLine,
    read: (file) => readTranscriptFile(file, isTitleLine(file.first) ? TITLED : UNTITLED),
  },
  defaultStores() {
    const flat = pathFromEnv("PI_CODING_AGENT_SESSION_DIR");
    return flat ? [flat] : agentFolders().map((folder) => join(folder, "sessions"));
  },
  sessionEntries(folder, names) {
    const isAgentFolder =
      names.has("agent.db") || (basename(folder) === "agent" && holdsAny(names, "blobs", "config.yml", "models.yml"));
    if (names.has("sessions") && isAgentFolder) return ["sessions"];
    return basename(folder) === ".omp" && holdsAny(names, "agent", "profiles") ? ["agent", "profiles"] : undefined;
  },
  isSideFile: (name) => /^__advisor.*\.jsonl$/i.test(name),
  inUse: sessionUser,
  reminder: () => "If the session is open in oh-my-pi, reopen it: the host keeps its history in memory.",
};
