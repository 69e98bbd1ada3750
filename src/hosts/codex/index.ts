import { basename, join } from "node:path";
import { textOf } from "../../json/value.ts";
import type { Host } from "../host.ts";
import { holdsAny, namesIn } from "../locations.ts";
import { defaultHome, resume } from "./about.ts";
import { headerIn } from "./header.ts";
import { nameOf, STORE_FOLDERS } from "./home.ts";
import { rolloutUser } from "./live.ts";
import { undoObstacle } from "./offsets.ts";
import { readRollout } from "./rollout.ts";

const HOME_MARKS = ["config.toml", "history.jsonl", "archived_sessions", "thread-writer-locks", "session_index.jsonl"];
const LINE_TYPES = new Set<unknown>(["response_item", "turn_context", "event_msg"]);

export const codex: Host = {
  name: "codex",
  lines: {
    opensWith: (first) => headerIn(first) !== undefined,
    holds: (records) => records.some(({ type, payload }) => LINE_TYPES.has(type) && payload !== undefined),
    idOf: (first, path) => {
      const id = textOf(headerIn(first)?.id);
      return id === (nameOf(path)?.thread ?? id) ? id : undefined;
    },
    isLog: true,
    read: readRollout,
  },
  remnant: { liesAt: (path) => nameOf(path) !== undefined, read: readRollout },
  defaultStores: () => STORE_FOLDERS.map((name) => join(defaultHome(), name)),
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
  undoObstacle,
  resume,
};
