import { randomBytes } from "node:crypto";
import { StoreError } from "../../common/errors.ts";
import { parseRecord } from "../../json/parse.ts";
import { isObject } from "../../json/value.ts";
import { hideByVersion, isOverlong, isReasoning } from "../../model/item.ts";
import { rowRef } from "../../storage/record.ts";
import { readAll } from "../../storage/source.ts";
import type { Database, Row } from "../../storage/sqlite/database.ts";
import { bytesOf, type RecordTable, selectList } from "../../storage/sqlite/rows.ts";
import { decompressed } from "../../storage/zstd.ts";
import type { DatabaseReader } from "../host.ts";
import type { Dialect } from "../pi/dialect.ts";
import type { Entry } from "../pi/entry.ts";
import { pathToLeaf, toSession } from "../pi/replay.ts";
import { Transcript } from "../pi/transcript.ts";

const KNOWN_SCHEMA = 23;

const EVENTS: RecordTable = {
  name: "transcript_events",
  sessionColumn: "session_id",
  rowColumn: "seq",
  columns: { event_json: "TEXT", event_zstd: "BLOB", event_utf8_bytes: "INTEGER", navigation_json: "TEXT" },
};

const DIALECT: Dialect = {
  dropsOrphans: true,
  fallbackClashes: "none",
  // On its Copilot route this version sends no reasoning and no item IDs. On every route it shortens the other IDs.
  hide(item, modelInUse) {
    const isCopilotRoute = modelInUse?.provider === "github-copilot";
    item.callIdExposure = "dormant";
    if (isCopilotRoute || (!isReasoning(item) && isOverlong(item.id))) item.idExposure = "dormant";
    if (isCopilotRoute && isReasoning(item)) hideByVersion(item);
  },
};

function jsonOf(row: Row): Buffer {
  const packed = row.event_zstd;
  return readAll(Buffer.isBuffer(packed) ? decompressed(() => [packed]) : () => [bytesOf(row.event_json)], "a row");
}

function whyReadOnly(database: Database): string | undefined {
  const version = database.all("PRAGMA user_version")[0]?.user_version;
  const isAgent =
    database.columnsOf("schema_meta").includes("role") &&
    database.all("SELECT 1 FROM schema_meta WHERE role = 'agent'").length > 0;
  return version === KNOWN_SCHEMA && isAgent
    ? undefined
    : `its schema version is ${version}, and only agent schema ${KNOWN_SCHEMA} is known`;
}

function activePath(database: Database, id: string, transcript: Transcript): Entry[] {
  if (!database.columnsOf("session_transcript_active_events").includes("event_seq")) return pathToLeaf(transcript);
  const bySeq = new Map<unknown, Entry>(transcript.entries.map((entry) => [entry.ref.row, entry]));
  const rows = database.all(
    "SELECT event_seq FROM session_transcript_active_events WHERE session_id = ? ORDER BY active_position",
    id,
  );
  return rows.length > 0 ? rows.flatMap((row) => bySeq.get(row.event_seq) ?? []) : pathToLeaf(transcript);
}

export const openclawDatabase: DatabaseReader = {
  table: EVENTS,
  recognises: (database) =>
    ["session_id", "seq", "event_json"].every((name) => database.columnsOf(EVENTS.name).includes(name)),
  sessionIds: (database) =>
    database
      .all("SELECT DISTINCT CAST(session_id AS BLOB) AS id FROM transcript_events ORDER BY 1")
      .map(({ id }) => String(id)),
  read(database, id, mode, substitutes) {
    // Another schema version may lack the columns for compression.
    const present = database.columnsOf(EVENTS.name);
    const columns = Object.fromEntries(Object.entries(EVENTS.columns).filter(([name]) => present.includes(name)));
    const transcript = new Transcript(DIALECT, mode);
    for (const row of database.all(
      `SELECT seq, ${selectList({ ...EVENTS, columns })} FROM transcript_events WHERE session_id = ? ORDER BY seq`,
      id,
    )) {
      const seq = Number(row.seq);
      const value = parseRecord(substitutes?.get(seq) ?? jsonOf(row));
      if (isObject(value)) transcript.add(value, rowRef(database.path, seq));
      else throw new StoreError(`row ${seq} is not valid JSON`);
    }
    const session = toSession(id, transcript, activePath(database, id, transcript), DIALECT);
    return { ...session, readOnlyReason: whyReadOnly(database) };
  },
  unscanned(database) {
    const tables = ["session_transcript_archives", "session_transcript_cold_archives"].filter(
      (name) => database.columnsOf(name).length > 0,
    );
    const count = tables.reduce(
      (sum, name) => sum + Number(database.all(`SELECT count(*) AS n FROM ${name}`)[0]?.n),
      0,
    );
    return count > 0 ? `archived sessions are not scanned (${count})` : undefined;
  },
  jsonOf,
  // Written uncompressed: a compressed row needs a navigation index that repeats its tool IDs.
  rowFor: (json) => ({ event_json: json, event_zstd: null, event_utf8_bytes: json.length, navigation_json: null }),
  checkWritable(database) {
    const reason = whyReadOnly(database);
    if (reason) throw new StoreError(`not written: ${reason}`);
  },
  // As the host's own rewrite does, this tells its readers that old rows have changed.
  afterWrite(database, id) {
    const now = Date.now();
    database.run(
      `INSERT INTO transcript_rewrite_watermarks (session_id, generation, updated_at) VALUES (?, ?, ?)
       ON CONFLICT (session_id) DO UPDATE SET generation = excluded.generation, updated_at = excluded.updated_at`,
      id,
      randomBytes(16).toString("hex"),
      now,
    );
    database.run(
      `UPDATE session_windows SET transcript_updated_at =
       max(?, coalesce(transcript_updated_at, 0) + 1, coalesce(transcript_observed_at, 0) + 1) WHERE session_id = ?`,
      now,
      id,
    );
  },
};
