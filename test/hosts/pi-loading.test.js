import fs from "node:fs";
import { expect, test } from "vitest";
import { answer, CHAT, calling, FILE_NAME, gistOf, MESSAGES, stored } from "../support/pi.js";
import { pi } from "../support/sessions.js";
import { toJsonl } from "../support/workspace.js";

const LONG = "long ".repeat(400);
const [HEADER, ...ENTRIES] = pi.session([pi.user("one"), answer("first"), pi.user("two"), answer("second")]);
const WHOLE = toJsonl([HEADER, ...ENTRIES]);
const text = (value) => ({ type: "text", text: value });

test.each([
  ["a result with null content", { ...pi.result("a"), content: null }, { content: [] }],
  ["a result that is a long string", { ...pi.result("a"), content: LONG }, { content: [text(LONG)] }],
  ["a result that is one block", { ...pi.result("a"), content: text(LONG) }, { content: [text(LONG)] }],
  ["a result with no ID", { ...pi.result("a"), toolCallId: null }, { toolCallId: "a" }],
  ["a null block", { role: "user", content: [null, text("x")] }, { content: [text("x")] }],
  ["a block that is a string", { role: "user", content: [LONG] }, { content: [text(LONG)] }],
  ["a text block with no text", { role: "user", content: [{ type: "text" }] }, { content: [text("")] }],
  ["a failed turn with null content", pi.assistant(null, { ...MESSAGES, stopReason: "aborted" }), { content: [] }],
  [
    "signed thinking with no text",
    pi.assistant([{ type: "thinking", thinkingSignature: "Eq" }], MESSAGES),
    { content: [] },
  ],
  [
    "a signature that is an object",
    pi.assistant([{ type: "thinking", thinking: "x", thinkingSignature: {} }], MESSAGES),
    { content: [{ type: "thinking", thinking: "x" }] },
  ],
])("%s is mended with nothing lost", async (_, message, mended) => {
  const { findings, repaired } = stored(pi.session([calling(["a"], MESSAGES), message]));
  expect(await findings()).toEqual(["error unloadable-record 3"]);
  expect((await repaired())[2].message).toEqual({ ...message, ...mended });
});

test("a call and a result that have both lost their ID still pair", async () => {
  const [, turn, result] = await stored(
    pi.session([calling(["a", null], CHAT), pi.result(null), answer("ok", CHAT)]),
  ).repaired();
  expect([turn.message.content[1].id, result.message.toolCallId]).toEqual(["", ""]);
});

test("null content is a warning on another branch, and nothing to a version that takes it", async () => {
  const empty = { role: "user", content: null };
  const abandoned = pi.session([pi.user(), empty, { parentId: "e2", message: pi.user() }]);
  expect(await stored(abandoned).findings()).toEqual(["warning unloadable-record 3"]);
  expect(await stored(pi.session([{ role: "system", content: "" }, empty])).findings()).toEqual([]);
});

test("a message that has lost its token counts gets zeros", async () => {
  const { findings, repaired } = stored(
    pi.session([answer("a", { usage: { input: 1 } }), answer("b", { usage: null })]),
  );
  expect(await findings()).toEqual(["error unloadable-record 3"]);
  expect((await repaired())[2].message.usage).toMatchObject({ input: 0, totalTokens: 0, cost: { total: 0 } });
});

test.each([
  ["a byte order mark", `\ufeff${WHOLE}`, 1],
  ["a lost header", toJsonl(ENTRIES), 1],
  ["a header in second place", toJsonl([ENTRIES[0], HEADER, ...ENTRIES.slice(1)]), 1],
  ["a line of null", `${WHOLE}null\n`, 6],
])("a file with %s comes out as it was written", async (_, content, line) => {
  const { path, write, findings, repaired, undo } = stored(content, `--project--/${FILE_NAME}`);
  write(`--project--/${FILE_NAME.replace("_1", "_2")}`, pi.healthy("sibling"));
  expect(await findings()).toEqual([`error unloadable-record ${line}`]);
  await repaired();
  expect(fs.readFileSync(path, "utf8")).toBe(WHOLE);
  await undo();
  expect(fs.readFileSync(path, "utf8")).toBe(content);
});

test("a torn header is written anew, and is only unsafe to write if the name gives no ID", async () => {
  const content = `${JSON.stringify(HEADER).slice(0, 40)}\n${toJsonl(ENTRIES)}`;
  const { findings, repaired } = stored(content);
  expect((await findings()).sort()).toEqual(["error unloadable-record 2", "warning damaged-line 1"]);
  expect(await repaired({ unsafeFixes: true })).toEqual([{ ...HEADER, cwd: undefined }, ...ENTRIES]);
  expect((await stored(toJsonl(ENTRIES), "excerpt.jsonl").session()).findings).toMatchObject([{ fix: "unsafe" }]);
});

test.each([
  ["a stray last record", [...ENTRIES, { note: "x" }], 6],
  ["a last entry that is its own parent", [...ENTRIES, { type: "label", id: "x", parentId: "x" }], 6],
])("%s, which leaves the host no history, is linked to it", async (_, entries, line) => {
  const { path, findings, repaired } = stored([HEADER, ...entries]);
  expect(await findings()).toEqual([`error unloadable-record ${line}`]);
  await repaired();
  expect(gistOf(path)).toEqual(["one", "first", "two", "second"]);
});

test("a break with answers after it is joined only by an unsafe fix", async () => {
  const { path, findings, repaired } = stored([HEADER, ...ENTRIES.toSpliced(1, 1)]);
  expect(await findings()).toEqual(["warning unloadable-record 3"]);
  await repaired();
  expect(gistOf(path)).toEqual(["two", "second"]);
  await repaired({ unsafeFixes: true });
  expect(gistOf(path)).toEqual(["one", "two", "second"]);
});

test("a parent that is stored after its child is no break", async () => {
  const [first, second, third, fourth] = ENTRIES;
  expect(await stored([HEADER, first, third, second, fourth]).findings()).toEqual([]);
});
