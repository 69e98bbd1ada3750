import { basename, join, resolve } from "node:path";
import type { Host } from "../host.ts";
import { holdsAny, inHome, namesIn, pathFromEnv } from "../locations.ts";
import { opencodeDatabase } from "./database.ts";
import { exportedConversation, isExport, isSessionFile, storedConversation } from "./files.ts";
import { toSession } from "./replay.ts";

const DATABASE_NAME = /^opencode(-.+)?\.db$/;

/** Once there is a database, the JSON files beside it are leftovers. */
function storesAmong(names: Iterable<string>): string[] {
  const databases = [...names].filter((name) => DATABASE_NAME.test(name));
  return databases.includes("opencode.db") ? databases : [...databases, "storage"];
}

export const opencode: Host = {
  name: "opencode",
  document: {
    holds: isSessionFile,
    read: (document, { files, mode }) => toSession(storedConversation(document, files), mode),
  },
  defaultStores() {
    // The same folder on every system.
    const data = join(pathFromEnv("XDG_DATA_HOME") ?? inHome(".local", "share"), "opencode");
    const named = process.env.OPENCODE_DB;
    if (named && named !== ":memory:") return [resolve(data, named)];
    return [...new Set(["opencode.db", ...storesAmong(namesIn(data))])].map((name) => join(data, name));
  },
  sessionEntries(folder, names) {
    if (names.has("session") && holdsAny(names, "message", "part")) return ["session"];
    const isDataFolder = basename(folder) === "opencode" || holdsAny(names, "auth.json", "storage", "snapshot");
    const stores = storesAmong(names).filter((name) => names.has(name));
    const hasStore = stores.some((name) => name !== "storage" || namesIn(join(folder, name)).includes("session"));
    return isDataFolder && hasStore ? stores : undefined;
  },
};

export const opencodeExport: Host = {
  name: "opencode-export",
  document: { holds: isExport, read: (document, { mode }) => toSession(exportedConversation(document), mode) },
  reminder: () => "opencode import keeps rows that already exist: to cure the session itself, repair opencode.db.",
};

export const opencodeSqlite: Host = { name: "opencode-sqlite", database: opencodeDatabase };
