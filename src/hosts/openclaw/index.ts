import fs from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Host, LinesFile } from "../host.ts";
import { holdsAny, namesIn, pathFromEnv } from "../locations.ts";
import type { Dialect } from "../pi/dialect.ts";
import { isHeader, marksOhMyPi, marksOpenClaw } from "../pi/marks.ts";
import { readTranscriptFile } from "../pi/read-file.ts";
import type { Reading } from "../session.ts";
import { openclawDatabase } from "./database.ts";
import { databaseLockHolder, gatewayReminder, sessionLockHolder } from "./live.ts";

const DATABASE_NAME = "openclaw-agent.sqlite";
const STATE_FOLDER = /^\.(openclaw(-.+)?|clawdbot)$/;

function readLines(file: LinesFile): Reading {
  // OpenClaw drops orphans by itself. A file that merely lies in its folder may yet be opened by pi, which does not.
  let isMarked = false;
  const dialect: Dialect = {
    fallbackClashes: "texts-and-thinking",
    disowns: (value) => (marksOhMyPi(value) ? "oh-my-pi" : undefined),
    extend: (_, value) => {
      isMarked ||= marksOpenClaw(value);
    },
  };
  return readTranscriptFile(file, dialect, () => ({ ...dialect, dropsOrphans: isMarked }));
}

function stateFolders(): string[] {
  const overridden = pathFromEnv("OPENCLAW_STATE_DIR");
  if (overridden) return [overridden];
  const home = pathFromEnv("OPENCLAW_HOME") ?? pathFromEnv("HOME") ?? homedir();
  const [current, legacy] = [join(home, ".openclaw"), join(home, ".clawdbot")];
  const profiles = namesIn(home).filter((name) => name.startsWith(".openclaw-"));
  return [
    !fs.existsSync(current) && fs.existsSync(legacy) ? legacy : current,
    ...profiles.map((name) => join(home, name)),
  ];
}

export const openclaw: Host = {
  name: "openclaw",
  // It comes after pi, which declines a file in OpenClaw's folders or with OpenClaw's mark.
  lines: { opensWith: isHeader, read: readLines },
  defaultStores: () => stateFolders().map((state) => join(state, "agents")),
  sessionEntries(folder, names) {
    const isAgentFolder = (path: string): boolean => basename(dirname(path)) === "agents";
    if (names.has("agents") && (names.has("openclaw.json") || STATE_FOLDER.test(basename(folder)))) return ["agents"];
    if (isAgentFolder(folder) && holdsAny(names, "sessions", "agent")) return ["sessions", "agent"];
    return basename(folder) === "agent" && isAgentFolder(dirname(folder)) ? [DATABASE_NAME] : undefined;
  },
  isSideFile: (name) =>
    /^sessions\.json$|\.trajectory(\.jsonl|-path\.json)$|\.checkpoint\.[0-9a-f-]+\.jsonl$/i.test(name),
  inUse: sessionLockHolder,
  reminder: gatewayReminder,
};

export const openclawSqlite: Host = { name: "openclaw-sqlite", database: openclawDatabase, inUse: databaseLockHolder };
