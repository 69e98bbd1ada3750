// Builds a large store of each host from its recordings, where that host keeps it in a home folder.
import fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { logOf, newSession, withLongOutput } from "./rounds.js";
import { openDatabase } from "./sqlite.js";

const RECORDINGS = fileURLToPath(new URL("../fixtures/recordings", import.meta.url));
/** Every other recording has four. */
const RECORDED_CALLS = { "openclaw-2026.9.6/clean": 2 };
const BROKEN_EVERY = 10;

function put(path, content) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, content);
}

const recordedFiles = (recording) =>
  fs
    .readdirSync(recording, { recursive: true })
    .filter((name) => /\.(jsonl?|yaml)$/.test(name))
    .map((name) => [name, fs.readFileSync(join(recording, name), "utf8")]);

// Each of these takes a recording, the store's folder and a number of rounds. It adds one session and gives its ID.

const addLog = (headLines) => (recording, folder, roundCount) => {
  const files = recordedFiles(recording);
  const { id, rounds } = newSession(/[0-9a-f]{8}(-[0-9a-f]+){4}/.exec(files[0][0])[0], roundCount);
  for (const [name, text] of files) {
    const lines = text.trimEnd().split("\n");
    const log = name.endsWith(".jsonl") && logOf(lines.slice(0, headLines), lines.slice(headLines), rounds);
    put(join(folder, rounds[0](name)), log ? `${log.join("\n")}\n` : rounds[0](text));
  }
  return id;
};

function addTree(recording, folder, roundCount) {
  const files = recordedFiles(recording);
  const { id, rounds } = newSession(/ses_\w+/.exec(files.join())[0], roundCount);
  for (const [name, text] of files)
    for (const rename of /msg_/.test(name) ? rounds : [rounds[0]])
      put(join(folder, rename(name)), withLongOutput(rename(text)));
  return id;
}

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

const OPENCLAW_TABLES = [
  "session_nodes",
  "session_windows",
  "session_transcript_index_state",
  "transcript_events",
  "session_transcript_active_events",
];

/** For each store: its folder, the recorded version, the recording of a broken session, and how to add a session. */
const STORES = {
  "oh-my-pi": [".omp/agent", "oh-my-pi-18.2.3", "long-call-id", addLog(2)],
  codex: [".codex", "codex-0.177.3", "long-call-id", addLog(1)],
  "copilot-cli": [".copilot", "copilot-cli-1.0.102", "long-call-id", addLog(1)],
  "opencode-files": [".local/share/opencode", "opencode-1.1.65", "long-ids", addTree],
  "opencode-sqlite": [
    ".local/share/opencode",
    "opencode-1.19.5",
    "long-call-id",
    addRows("opencode.db", ["session", "message", "part"], opencodeRows),
  ],
  "openclaw-sqlite": [
    ".openclaw",
    "openclaw-2026.9.6",
    "proxy-long-ids",
    addRows("agents/main/agent/openclaw-agent.sqlite", OPENCLAW_TABLES, openclawRows),
  ],
};

/** Gives the last session's ID, and the totals that a scan must report. */
export function buildStore(name, home, { sessions, rounds }) {
  const [folder, version, broken, add] = STORES[name];
  let [lastId, calls] = [undefined, 0];
  for (let n = 0; n < sessions; n += 1) {
    const recording = `${version}/${n % BROKEN_EVERY === 0 ? broken : "clean"}`;
    lastId = add(join(RECORDINGS, recording), join(home, folder), rounds);
    calls += rounds * (RECORDED_CALLS[recording] ?? 4);
  }
  return {
    lastId,
    totals: { sessions, functionCalls: calls, functionOutputs: calls, orphanOutputs: 0, duplicateIds: 0 },
  };
}
