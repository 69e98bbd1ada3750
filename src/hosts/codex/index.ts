import { basename, join } from "node:path";
import type { Host } from "../host.ts";
import { holdsAny, inHome, namesIn, pathFromEnv } from "../locations.ts";
import { STORE_FOLDERS } from "./home.ts";
import { rolloutUser } from "./live.ts";
import { isHeader, readRollout } from "./rollout.ts";

const HOME_MARKS = ["config.toml", "history.jsonl", "archived_sessions", "thread-writer-locks", "session_index.jsonl"];

export const codex: Host = {
  name: "codex",
  lines: { opensWith: isHeader, read: readRollout },
  defaultStores: () => STORE_FOLDERS.map((name) => join(pathFromEnv("CODEX_HOME") ?? inHome(".codex"), name)),
  sessionEntries(folder, names) {
    const hasRollouts = (): boolean =>
      STORE_FOLDERS.flatMap((name) => namesIn(join(folder, name))).some((name) => /^(\d{4}$|rollout-)/.test(name));
    const isHome = basename(folder) === ".codex" || (holdsAny(names, ...HOME_MARKS) && hasRollouts());
    if (isHome && holdsAny(names, ...STORE_FOLDERS)) return STORE_FOLDERS;
    // Where a rollout exists in both forms, Codex uses the plain one.
    const current = [...names].filter(
      (name) => !(/^rollout-.*\.zst$/.test(name) && names.has(name.slice(0, -".zst".length))),
    );
    return current.length < names.size ? current : undefined;
  },
  inUse: rolloutUser,
};
