import fs from "node:fs";
import { expect, test } from "vitest";
import { repair } from "../../src/index.ts";
import { readAll, wholeFile } from "../../src/storage/source.ts";
import { decompressed, loadCompressor } from "../../src/storage/zstd.ts";
import { codex, item, longId } from "../support/sessions.js";
import {
  findingsOf,
  fixture,
  IS_LINUX,
  idleProcess,
  readJsonl,
  snapshot,
  toJsonl,
  workspace,
} from "../support/workspace.js";

const LONG = `rs_${"a".repeat(90)}`;
const lineLengths = (path) =>
  fs
    .readFileSync(path, "latin1")
    .split("\n")
    .map(({ length }) => length);

async function fixed(steps, options) {
  const space = workspace();
  const path = space.write(codex.name(), codex.rollout(steps));
  const lengths = lineLengths(path);
  const report = await space.fix(options);
  expect(lineLengths(path)).toEqual(lengths);
  return { findings: findingsOf(report), lines: readJsonl(path), report };
}

test("dropped reasoning becomes a filler event, and its follower loses its ID", async () => {
  const { lines } = await fixed([
    { type: "response_item", payload: item.reasoning(LONG), metadata: {} },
    item.message("msg_1"),
  ]);
  expect(lines[1]).toEqual({
    timestamp: expect.any(String),
    ordinal: 1,
    type: "event_msg",
    payload: { type: "token_count", info: null },
  });
  expect(lines[2].payload).toEqual(item.message(undefined));
});

test("what Codex mends by itself is no finding", async () => {
  const steps = [
    item.output("call_0"),
    item.reasoning(longId()),
    item.message(""),
    item.reasoning(7),
    item.call("call_1"),
    item.user(),
  ];
  expect((await fixed(steps)).findings).toEqual([]);
});

test("a compaction replaces the history, and its two arrays stay the same length", async () => {
  const payload = {
    replacement_history: [item.user(), item.reasoning(`${LONG}b`), item.message(undefined)],
    replacement_history_metadata: [0, 1, 2],
  };
  const { findings, lines } = await fixed([
    item.reasoning(LONG),
    item.message(undefined),
    { type: "compacted", payload },
  ]);
  expect(findings).toEqual(["warning unsafe-reasoning-id 2", "error unsafe-reasoning-id 4"]);
  expect(lines[3].payload).toEqual({
    replacement_history: [item.user(), item.message(undefined)],
    replacement_history_metadata: [0, 2],
  });
});

test("a rollback removes whole user turns", async () => {
  const turn = (id) => [item.user(), item.user("<environment_context>"), item.reasoning(id), item.message(undefined)];
  const { findings } = await fixed([
    ...turn(LONG),
    ...turn(`${LONG}b`),
    codex.event({ type: "thread_rolled_back", num_turns: 1 }),
  ]);
  expect(findings).toEqual(["error unsafe-reasoning-id 4", "warning unsafe-reasoning-id 8"]);
});

test.each([
  ["a compaction item", { type: "compaction", id: `cmp_${"a".repeat(90)}`, encrypted_content: "gAAAAAsealed" }],
  ["a numeric message ID", item.message(7)],
])("%s loses its bad ID and nothing else", async (_, stored) => {
  expect((await fixed([stored])).lines[1].payload).toEqual({ ...stored, id: undefined });
});

test("an empty call_id takes the room of the item's ID; with no room, it is only reported", async () => {
  const { lines } = await fixed([
    item.call("", `fc_${"a".repeat(20)}`),
    { ...item.output(""), id: `fco_${"a".repeat(20)}` },
  ]);
  expect(lines[1].payload.call_id).toMatch(/^call_[0-9a-f]{16}$/);
  expect(lines[2].payload).toEqual(item.output(lines[1].payload.call_id));
  const { report } = await fixed([item.call(""), item.output(""), item.call(LONG), item.output(LONG)]);
  expect(report).toMatchObject({ failed: [], sessions: [{ findings: [{ fix: null }, { fixed: true }] }] });
});

test("the early layout, with bare items, is read as Codex's", async () => {
  const space = workspace();
  const header = { id: codex.THREAD, timestamp: "2025-08-08T14:38:57.803Z", instructions: null };
  const steps = [
    { record_type: "state" },
    item.reasoning(undefined),
    item.message(null),
    item.reasoning(LONG),
    item.message("msg_1"),
  ];
  const path = space.write(codex.name(), [header, ...steps]);
  const lengths = lineLengths(path);
  const report = await space.fix();
  expect([report.sessions[0].format, ...findingsOf(report)]).toEqual(["codex", "error unsafe-reasoning-id 5"]);
  expect(lineLengths(path)).toEqual(lengths);
});

test("repairing a fork alone repairs its parent's part too, even in the archive", async () => {
  const space = workspace();
  const [parent, child] = space.copy("recordings/codex-0.177.3/fork");
  const archived = space.write(
    `archived_sessions/rollout-2026-12-25T06-02-47-${codex.THREAD}.jsonl`,
    fs.readFileSync(parent),
  );
  fs.rmSync(parent);
  const lengths = lineLengths(archived);
  const { sessions } = await repair(child, { backupDir: space.backupDir });
  expect(sessions[0].findings.filter(({ path }) => path === archived)).toHaveLength(14);
  expect((await space.scan()).totals).toMatchObject({ sessions: 2, errors: 0 });
  expect(lineLengths(archived)).toEqual(lengths);
});

test("a fork does not replay what its parent added later, and says when the parent is missing", async () => {
  const space = workspace();
  const before = codex.rollout([item.user(), item.message("msg_1")]);
  const parent = space.write(codex.name(), [
    ...before,
    ...codex.rollout([item.reasoning(LONG), item.message("msg_2")]).slice(1),
  ]);
  const base = { thread_id: codex.THREAD, end_byte_offset: toJsonl(before).length };
  space.write(
    codex.name("ffffffff-75fd-7bc1-bd3c-51ffa8dab610"),
    codex.rollout([item.user()], { id: "fork", history_base: base }),
  );
  expect((await space.scan()).sessions.map(({ status }) => status)).toEqual(["unsafe", "healthy"]);
  fs.rmSync(parent);
  expect((await space.scan()).sessions[0].notes[0]).toMatch(/Not fully checked: the parent/);
});

test("a compressed rollout of several frames is written back compressed, and the plain form wins", async () => {
  const space = workspace();
  const plain = Buffer.from(toJsonl(codex.rollout([item.user(), item.reasoning(LONG), item.message("msg_1")])));
  const { compressed } = await loadCompressor();
  const frames = [plain.subarray(0, 200), plain.subarray(200)].map((part) =>
    readAll(
      compressed(() => [part]),
      "",
    ),
  );
  const path = space.write(`${codex.name()}.zst`, Buffer.concat(frames));
  expect((await space.fix()).totals).toMatchObject({ fixed: 1, failed: 0 });
  expect(readAll(decompressed(wholeFile(path)), "")).toHaveLength(plain.length);
  await space.undo();
  expect(fs.readFileSync(path)).toEqual(Buffer.concat(frames));
  space.write(codex.name(), codex.rollout([item.user()]));
  expect((await space.scan()).totals).toMatchObject({ sessions: 1, errors: 0 });
});

test.each([
  ["cut short", (bytes) => bytes.subarray(0, -20)],
  ["wrong in its checksum", (bytes) => Buffer.concat([bytes.subarray(0, -1), Buffer.from([bytes.at(-1) ^ 1])])],
])("a compressed rollout that is %s is never rewritten", async (_, damage) => {
  const space = workspace();
  space.write(`${codex.name()}.zst`, damage(fs.readFileSync(fixture("compressed/rollout.jsonl.zst"))));
  const before = snapshot(space.store);
  expect((await space.fix()).failed[0].reason).toContain("zstd data is damaged");
  expect(snapshot(space.store)).toEqual(before);
});

test("NULs become spaces, and glued records are only reported", async () => {
  const space = workspace();
  const [header, first, second, third] = codex
    .rollout([item.user(), item.user(), item.user()])
    .map((line) => JSON.stringify(line));
  const path = space.write(codex.name(), `${header}\n${first}\0\0\n${second}${third}\n`);
  expect((await space.fix()).sessions[0].findings).toMatchObject([{ severity: "warning", fixed: true }, { fix: null }]);
  expect(fs.readFileSync(path, "utf8")).toBe(`${header}\n${first}  \n${second}${third}\n`);
});

test.runIf(IS_LINUX)(
  "a rollout that is held open is not written, and a lock file that nobody holds means nothing",
  async () => {
    const space = workspace();
    const path = space.write(codex.name(), codex.rollout([item.reasoning(LONG), item.message("msg_1")]));
    space.write(`thread-writer-locks/${codex.THREAD}.lock`, "");
    const host = await idleProcess(`fs.openSync(${JSON.stringify(path)}, "a")`);
    expect((await space.fix()).failed[0].reason).toMatch(new RegExp(`process ${host.pid}.*Codex`));
    await host.stop();
    expect((await space.fix()).totals.fixed).toBe(1);
  },
);

test.skipIf(IS_LINUX)("where open files cannot be seen, a lock file stops the write", async () => {
  const space = workspace();
  space.write(codex.name(), codex.rollout([item.reasoning(LONG), item.message("msg_1")]));
  space.write(`thread-writer-locks/${codex.THREAD}.lock`, "");
  expect((await space.fix()).failed[0].reason).toContain("Codex may hold");
});

test("an item of an unknown type follows its reasoning, and is said to be unchecked", async () => {
  const { report } = await fixed([
    item.reasoning("rs_1"),
    { type: "browser_call", id: LONG },
    item.user(),
    { type: "ghost_snapshot" },
  ]);
  expect(report.sessions).toMatchObject([
    { status: "healthy", notes: [expect.stringMatching(/^Not fully checked: line 3 has/)] },
  ]);
});
