import { causeOf, explained } from "../common/errors.ts";
import type { DatabaseReader, Host } from "../hosts/host.ts";
import { HOSTS } from "../hosts/index.ts";
import { SessionFiles } from "../storage/files.ts";
import type { Database } from "../storage/sqlite/database.ts";
import { readDatabase } from "../storage/sqlite/transactions.ts";
import { type HostedSession, readFile } from "./read-file.ts";

export interface StoreReading<T> {
  results: T[];
  /** Why the store holds no sessions of ours. */
  notASession?: string;
  /** Parts of a database that were passed by, or could not be read. */
  skipped: string[];
  failed: string[];
}

function databaseHost(database: Database): { host: Host; reader: DatabaseReader } | undefined {
  const host = explained("the database cannot be read", () =>
    HOSTS.find((each) => each.database?.recognises(database)),
  );
  return host?.database && { host, reader: host.database };
}

/** Gives each wanted session of a file or database to `use`, one at a time, so that none has to be kept. */
export function readStore<T>(
  path: string,
  wants: (id: string) => boolean,
  use: (hosted: HostedSession, files?: SessionFiles) => T,
): StoreReading<T> {
  const files = new SessionFiles();
  const { kind } = files.open(path);
  const reading: StoreReading<T> = { results: [], skipped: [], failed: [] };
  if (kind !== "sqlite") {
    const hosted = readFile(path, files);
    if (typeof hosted === "string") reading.notASession = hosted;
    else if (wants(hosted.session.id)) reading.results.push(use(hosted, files));
    return reading;
  }
  return readDatabase(path, (database) => {
    const { host, reader } = databaseHost(database) ?? {};
    if (!host || !reader) return { ...reading, notASession: "a database of no known host" };
    for (const id of explained("the database cannot be read", () => reader.sessionIds(database)).filter(wants)) {
      try {
        reading.results.push(use({ host, session: reader.read(database, id) }));
      } catch (error) {
        reading.failed.push(`session ${id}: ${causeOf(error)}`);
      }
    }
    const unscanned = reader.unscanned?.(database);
    if (unscanned) reading.skipped.push(unscanned);
    return reading;
  });
}
