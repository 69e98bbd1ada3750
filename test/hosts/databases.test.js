import fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Database } from "../../src/storage/sqlite/database.ts";
import { execute, holdOpen, query } from "../support/database.js";
import { filesIn, IS_LINUX, idleProcess, snapshot, workspace } from "../support/workspace.js";

const OPENCODE = "recordings/opencode-1.19.5/long-call-id";
const OPENCLAW = "recordings/openclaw-2026.9.6/proxy-long-call-id";

test("OpenClaw's compressed rows are written plain, and its readers are told", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCLAW);
  const marks =
    "SELECT generation, transcript_updated_at AS at FROM transcript_rewrite_watermarks JOIN session_windows USING (session_id)";
  const [before] = await query(path, marks);
  const { findings } = (await space.fix()).sessions[0];
  expect(findings[0]).toMatchObject({ row: 5 });
  expect(findings[0]).not.toHaveProperty("line");
  const rows = await query(
    path,
    "SELECT event_zstd, navigation_json, event_utf8_bytes = length(CAST(event_json AS BLOB)) AS sized FROM transcript_events WHERE seq IN (6, 7)",
  );
  expect(rows).toEqual(Array(2).fill({ event_zstd: null, navigation_json: null, sized: 1 }));
  const [after] = await query(path, marks);
  expect(after.generation).not.toBe(before.generation);
  expect(after.at).toBeGreaterThan(before.at);
  expect(await query(path, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
});

test("an unknown schema version is read and never written", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCLAW);
  await execute(path, "PRAGMA user_version = 24");
  const before = snapshot(space.store);
  const [session] = (await space.fix()).sessions;
  expect(session).toMatchObject({ status: "unsafe", notes: [expect.stringContaining("schema version is 24")] });
  expect(new Set(session.findings.map(({ fix }) => fix))).toEqual(new Set([null]));
  expect(snapshot(space.store)).toEqual(before);
});

test("OpenClaw's state lock stops the write", async () => {
  const space = workspace();
  space.copy(OPENCLAW);
  space.write("tmp/openclaw-1000/gateway.state.lock", `${JSON.stringify({ pid: process.pid })}   `);
  expect((await space.fix()).failed[0].reason).toContain("gateway.state.lock");
});

test("an idle host stops the write but not the scan, which sees rows that are only in the WAL", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCODE);
  const host = await idleProcess(
    holdOpen(path, "DELETE FROM part WHERE id = (SELECT max(id) FROM part WHERE data LIKE '%callID%')"),
  );
  const report = await space.fix();
  expect(report.totals).toMatchObject({ errors: 3, fixed: 0 });
  expect(report.failed[0].reason).toContain(IS_LINUX ? `in use: process ${host.pid}` : "in use");
  expect(report.run).toBeUndefined();
  // A killed host leaves its -wal and -shm files, which prove nothing.
  await host.stop();
  expect((await space.fix()).totals).toMatchObject({ errors: 3, fixed: 3, failed: 0 });
  expect(filesIn(space.store)).toEqual([path]);
});

test("sign-in data is neither read nor backed up", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCODE);
  await execute(
    path,
    "DROP TABLE credential; CREATE TABLE credential (token); INSERT INTO credential VALUES ('TOP-SECRET-TOKEN')",
  );
  const auth = space.write("auth.json", "not JSON, so reading it would fail");
  const selects = vi.spyOn(Database.prototype, "all");
  const opens = vi.spyOn(fs, "openSync");
  expect((await space.fix()).totals).toMatchObject({ fixed: 4, failed: 0 });
  const tables = new Set(selects.mock.calls.flatMap(([sql]) => sql.match(/(?<=FROM )(?!pragma_)\w+/g) ?? []));
  expect(tables).toEqual(new Set(["session", "message", "part", "session_message"]));
  expect(opens.mock.calls.flat()).not.toContain(auth);
  const saved = filesIn(space.backupDir).map((file) => fs.readFileSync(file, "utf8"));
  expect(saved[0].trim().split("\n")).toHaveLength(4);
  expect(saved.join()).not.toContain("TOP-SECRET");
});

test("undo keeps rows that were added since, and refuses if a repaired row has changed", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCODE);
  await space.fix();
  await execute(
    path,
    `INSERT INTO part SELECT 'prt_new', message_id, session_id, 1, 1, '{"type":"text","text":"new"}' FROM part LIMIT 1`,
  );
  expect((await space.undo()).totals).toMatchObject({ errors: 4, failed: 0 });
  expect(await query(path, "SELECT id FROM part WHERE id = 'prt_new'")).toHaveLength(1);
  await space.fix();
  await execute(
    path,
    "UPDATE part SET data = data || ' ' WHERE id = (SELECT max(id) FROM part WHERE data LIKE '%callID%')",
  );
  expect((await space.undo()).failed[0].reason).toContain("has changed since");
  expect((await space.scan()).totals.errors).toBe(0);
});

test("one damaged session does not stop the others, and a session ID stays text in SQL", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCODE);
  await execute(
    path,
    `INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
       SELECT 'ses_''; DROP TABLE part; --', project_id, '', '', '', version, 1, 1 FROM session;
     INSERT INTO message VALUES ('msg_bad', 'ses_''; DROP TABLE part; --', 1, 1, CAST(x'7bff' AS TEXT))`,
  );
  const { sessions, totals } = await space.fix();
  expect(sessions[0]).toMatchObject({
    id: "ses_'; DROP TABLE part; --",
    findings: [{ rule: "unloadable-record", row: "msg_bad", fixed: false }],
  });
  expect(totals.fixed).toBe(4);
});

test("turns of opencode's newer engine are said to be unchecked", async () => {
  const space = workspace();
  const [path] = space.copy("recordings/opencode-1.19.5/clean");
  await execute(path, "INSERT INTO session_message SELECT 'new', id, 'assistant', 99, 1, 1, '{}' FROM session");
  expect((await space.scan()).sessions[0].notes[0]).toMatch(/^Not fully checked.*unsupported/);
});

test.each([
  ["truncated", (bytes) => bytes.subarray(0, 100_000)],
  ["overwritten", (bytes) => Buffer.from(bytes).fill(0xab, 100, 200_000)],
])("a %s database fails and is left as it is", async (_, damage) => {
  const space = workspace();
  const [path] = space.copy(OPENCODE);
  fs.writeFileSync(path, damage(fs.readFileSync(path)));
  const before = snapshot(space.store);
  expect((await space.fix()).failed[0].reason).toContain("malformed");
  expect(snapshot(space.store)).toEqual(before);
});

test("without a driver the database fails, and the files are still scanned", () => {
  const space = workspace();
  space.copy(OPENCODE);
  space.copy("incident");
  const preload = join(space.root, "no-driver.cjs");
  fs.writeFileSync(
    preload,
    `const Module = require("node:module"), load = Module._load;
     Module._load = (name, ...rest) => { if (/^(libsql|node:sqlite)$/.test(name)) throw new Error("missing"); return load(name, ...rest); };`,
  );
  const { status, stdout } = space.cli(["scan", "store", "--format", "json"], { node: ["--require", preload] });
  expect(status).toBe(2);
  expect(JSON.parse(stdout)).toMatchObject({
    totals: { idsOver64: 53 },
    failed: [{ reason: expect.stringContaining("no SQLite driver") }],
  });
});

test("undo refuses if a later row answers a call that was changed", async () => {
  const space = workspace();
  const [path] = space.copy(OPENCLAW);
  await execute(
    path,
    "DELETE FROM session_transcript_active_events WHERE event_seq > 5; DELETE FROM transcript_events WHERE seq > 5",
  );
  await space.fix();
  await execute(
    path,
    `INSERT INTO transcript_events (session_id, seq, created_at, event_json)
     SELECT session_id, 6, 1, json_object('type', 'message', 'id', 'later', 'parentId', event_json ->> 'id',
       'message', json_object('role', 'toolResult', 'toolCallId', event_json ->> '$.message.content[1].id'))
     FROM transcript_events WHERE seq = 5`,
  );
  expect((await space.undo()).failed[0].reason).toContain("later turn answers");
});
