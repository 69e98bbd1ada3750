// As file-stores.js, for the hosts that keep a database.
import fs from "node:fs";
import { join } from "node:path";
import { put } from "./file-stores.js";
import { logOf, newSession, withLongOutput } from "./rounds.js";
import { openDatabase } from "./sqlite.js";

/** The store starts as a copy of the first recording, with `tables` emptied. */
const addRows = (file, tables, rowsOf) => (recording, folder, roundCount) => {
  const path = join(folder, file);
  const isNew = !fs.existsSync(path);
  if (isNew) put(path, fs.readFileSync(join(recording, file)));
  const database = openDatabase(path);
  database.exec("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF");
  database.prepare("ATTACH ? AS recorded").run(`file:${join(recording, file)}?immutable=1`);
  database.exec(`BEGIN; ${isNew ? tables.map((table) => `DELETE FROM main.${table};`).join("") : ""}`);
  const { id, rows } = rowsOf(
    roundCount,
    ...tables.map((table) => database.prepare(`SELECT * FROM recorded.${table}`).all()),
  );
  for (const [index, table] of tables.entries()) {
    const columns = Object.keys(rows[index][0]);
    const insert = database.prepare(`INSERT INTO main.${table} (${columns}) VALUES (${columns.map(() => "?")})`);
    for (const row of rows[index]) insert.run(...Object.values(row));
  }
  database.exec("COMMIT; PRAGMA main.wal_checkpoint(TRUNCATE)");
  database.close();
  return id;
};

function renamedRow(row, rename) {
  const renamed = (value) =>
    typeof value === "string" ? withLongOutput(rename(value)) : value && Number(rename(`${value}`));
  return Object.fromEntries(Object.entries(row).map(([column, value]) => [column, renamed(value)]));
}

function opencodeRows(roundCount, [session], messages, parts) {
  const { id, rounds } = newSession(session.id, roundCount);
  const repeated = (rows) => rounds.flatMap((rename) => rows.map((row) => renamedRow(row, rename)));
  return { id, rows: [[renamedRow(session, rounds[0])], repeated(messages), repeated(parts)] };
}

function openclawRows(roundCount, [node], [window], [state], recorded) {
  const { id, rounds } = newSession(window.session_id, roundCount);
  const [header, ...body] = recorded.map((row) => row.event_json);
  const events = logOf([header], body, rounds).map((event_json, seq) => ({
    session_id: id,
    seq,
    event_json,
    event_utf8_bytes: Buffer.byteLength(event_json),
    created_at: recorded[0].created_at + seq,
  }));
  const active = events.slice(1).map(({ seq }) => ({ session_id: id, active_position: seq - 1, event_seq: seq }));
  const index = { ...state, session_id: id, indexed_seq: active.length, active_event_count: active.length };
  index.leaf_event_id = JSON.parse(events.at(-1).event_json).id;
  return { id, rows: [[renamedRow(node, rounds[0])], [renamedRow(window, rounds[0])], [index], events, active] };
}

export const addOpencodeRows = addRows("opencode.db", ["session", "message", "part"], opencodeRows);

export const addOpenclawRows = addRows(
  "agents/main/agent/openclaw-agent.sqlite",
  [
    "session_nodes",
    "session_windows",
    "session_transcript_index_state",
    "transcript_events",
    "session_transcript_active_events",
  ],
  openclawRows,
);
