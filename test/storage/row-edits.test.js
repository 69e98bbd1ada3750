import fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { rowRef } from "../../src/storage/record.ts";
import { execute, query } from "../support/database.js";
import { editRows, hostNamed } from "../support/edits.js";
import { dump } from "../support/stores.js";
import { workspace } from "../support/workspace.js";

const MESSAGES = { name: "message", sessionColumn: "session_id", rowColumn: "id", columns: { data: "TEXT" } };
const EXTRA_TABLES = `
  CREATE TABLE event (seq INTEGER PRIMARY KEY, value, note TEXT UNIQUE);
  CREATE TABLE active (position INTEGER PRIMARY KEY, seq REFERENCES event ON DELETE CASCADE) WITHOUT ROWID;
  CREATE TABLE pin (seq REFERENCES event (seq) ON DELETE SET NULL);
  CREATE VIRTUAL TABLE words USING fts5(text);
  INSERT INTO event (value) VALUES (9007199254740993), (0.1), (2.0), (''), (x''), (CAST(x'00ff' AS TEXT)), (NULL);
  INSERT INTO active SELECT seq, seq FROM event;
  INSERT INTO pin VALUES (1), (2);
  INSERT INTO words VALUES ('one'), ('two');
  UPDATE event SET note = 'taken' WHERE seq = 7`;

const deleting = (table, where) => ({ op: "deleteRows", table, where });
const inserting = (table, values) => ({ op: "insertRow", table, values });

async function database() {
  const space = workspace();
  const [path] = space.copy("recordings/opencode-1.2.27/long-ids");
  await execute(path, EXTRA_TABLES);
  const [{ id }] = await query(path, "SELECT id FROM session");
  const edit = (edits, options) => editRows(space, path, "opencode-sqlite", id, edits, options);
  return { space, path, id, edit, original: await dump(path) };
}

function withHooks(hooks) {
  const host = hostNamed("opencode-sqlite");
  const { database: reader } = host;
  host.database = { ...reader, ...hooks };
  onTestFinished(() => void Object.assign(host, { database: reader }));
}

test("rows of any table are changed, and undo gives back every value, type and order", async () => {
  const { space, path, id, edit, original } = await database();
  const [first, last] = (await query(path, "SELECT id FROM message ORDER BY id")).map((row) => row.id);
  const edits = () => [
    { record: rowRef(path, first, MESSAGES), remove: true },
    { record: rowRef(path, last, MESSAGES), edits: [{ op: "set", pointer: "/mark", value: 1 }] },
    { op: "updateRows", table: "session", where: { id }, values: { title: "rewound" } },
    { op: "updateRows", table: "event", where: { seq: 1 }, values: { value: 1 } },
    ...[1, 2, 3, 4, 5, 6, 7].map((seq) => deleting("event", { seq })),
    inserting("event", { seq: 2, value: Buffer.from("a") }),
    inserting("event", { value: "b" }),
    deleting("words", { rowid: 1 }),
  ];
  const bytes = fs.readFileSync(path);
  await edit(edits(), { isDryRun: true });
  expect(fs.readFileSync(path).equals(bytes)).toBe(true);

  await edit(edits());
  const sql = `SELECT (SELECT count(*) FROM part WHERE message_id = '${first}') AS parts, title,
    (SELECT data ->> 'mark' FROM message WHERE id = '${last}') AS mark, (SELECT count(seq) FROM pin) AS pins,
    (SELECT group_concat(seq || typeof(value)) FROM event) AS events, (SELECT count(*) FROM active) AS active,
    (SELECT group_concat(text) FROM words) AS words FROM session`;
  expect(await query(path, sql)).toEqual([
    { parts: 0, title: "rewound", mark: 1, pins: 0, events: "2blob,3text", active: 0, words: "two" },
  ]);
  expect((await space.undo()).failed).toEqual([]);
  expect(await dump(path)).toEqual(original);
});

test("a column that the host has changed since is kept, beside one that is restored", async () => {
  const { space, path, id, edit } = await database();
  await edit([{ op: "updateRows", table: "session", where: { id }, values: { revert: "{}" } }]);
  await execute(path, "UPDATE session SET time_updated = 5");
  await space.undo();
  expect(await query(path, "SELECT revert, time_updated FROM session")).toEqual([{ revert: null, time_updated: 5 }]);
});

test.each([
  ["taken a deleted row's key", deleting("event", { seq: 7 }), "INSERT INTO event (seq) VALUES (7)"],
  ["taken its unique value", deleting("event", { seq: 7 }), "INSERT INTO event VALUES (9, 0, 'taken')"],
  ["deleted its parent", deleting("active", { seq: 7 }), "DELETE FROM event WHERE seq = 7"],
  ["changed a new row", inserting("event", { seq: 8 }), "UPDATE event SET value = 1 WHERE seq = 8"],
  ["referred to a new row", inserting("event", { seq: 8 }), "INSERT INTO active VALUES (8, 8)"],
])("undo refuses once the host has %s", async (_, change, since) => {
  const { space, path, edit } = await database();
  await edit([change, deleting("pin", { seq: 1 })]);
  await execute(path, since);
  const before = await dump(path);
  expect((await space.undo()).failed[0].reason).toContain("changed since");
  expect(await dump(path)).toEqual(before);
});

test("two rewinds with a turn between are undone, and changed bookkeeping is left to the host", async () => {
  const { space, path, edit } = await database();
  const keepLaterTurns = vi.fn();
  withHooks({ bookkeeping: ["active"], keepLaterTurns });
  await edit([
    inserting("event", { seq: 8 }),
    deleting("active", { position: 6 }),
    deleting("active", { position: 7 }),
  ]);
  await execute(path, "INSERT INTO event (seq) VALUES (9); INSERT INTO active VALUES (6, 9)");
  const between = await dump(path);
  await edit([inserting("event", { seq: 10 }), deleting("active", { position: 6 })]);
  await space.undo();
  expect([await dump(path), keepLaterTurns.mock.calls.length]).toEqual([between, 0]);
  expect((await space.undo()).failed).toEqual([]);
  const sql =
    "SELECT (SELECT group_concat(seq) FROM event NOT INDEXED) AS events, group_concat(seq) AS active FROM active";
  expect(await query(path, sql)).toEqual([{ events: "1,2,3,4,5,6,7,9", active: "1,2,3,4,5,9" }]);
  expect(keepLaterTurns).toHaveBeenCalledOnce();
});
