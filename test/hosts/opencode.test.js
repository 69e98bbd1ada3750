import { expect, test } from "vitest";
import { longId, opencode } from "../support/sessions.js";
import { hash16, readJson, workspace } from "../support/workspace.js";

const bad = (info) => opencode.assistant([opencode.text(longId())], info);

async function severities(messages, version) {
  const space = workspace();
  space.write("export.json", opencode.exported(messages, version));
  return (await space.scan()).sessions[0].findings.map(({ severity }) => severity);
}

test.each([
  ["Copilot", [bad()], "1.19.5", ["error"]],
  ["OpenAI before 1.1.65", [bad({ providerID: "openai" })], "1.0.185", ["error"]],
  ["OpenAI from 1.1.65", [bad({ providerID: "openai" })], "1.1.65", []],
  [
    "Copilot, once a newer version has taken over",
    [bad(), opencode.assistant([opencode.text("x", "copilot")])],
    "1.1.65",
    [],
  ],
  ["a failed turn", [bad({ error: { name: "APIError" } })], "1.1.65", ["warning"]],
  ["an aborted turn with text", [bad({ error: { name: "MessageAbortedError" } })], "1.1.65", ["error"]],
])("a long item ID under %s", async (_, messages, version, expected) => {
  expect(await severities(messages, version)).toEqual(expected);
});

test("a cancelled Copilot answer that ends in reasoning is no error, since none is sent", async () => {
  const parts = [opencode.reasoning(longId()), { type: "patch" }];
  const cancelled = opencode.assistant(parts, { error: { name: "MessageAbortedError" } });
  expect(await severities([opencode.user({ type: "text", text: "go" }), cancelled], "1.2.5")).toEqual(["warning"]);
});

test("a finished compaction retires all before its tail", async () => {
  const messages = (tail, finish) => [
    bad(),
    opencode.user({ type: "compaction", tail_start_id: tail }),
    opencode.assistant([], { summary: true, finish, parentID: "msg_1" }),
  ];
  expect(await severities(messages(undefined, "stop"))).toEqual(["warning"]);
  expect(await severities(messages("msg_0", "stop"))).toEqual(["error"]);
  expect(await severities(messages(undefined, undefined))).toEqual(["error"]);
});

test("item IDs are deleted and not hashed, every part keeps its text, and findings name their line", async () => {
  const space = workspace();
  const callId = "c".repeat(90);
  const parts = [
    opencode.reasoning(longId()),
    opencode.reasoning(longId()),
    opencode.text("msg_1"),
    opencode.tool(callId, longId(2)),
  ];
  const path = space.write("export.json", opencode.exported([opencode.assistant(parts)]));
  const { findings } = (await space.fix()).sessions[0];
  expect(findings[0]).toMatchObject({ line: 20, pointer: "/messages/0/parts/0/metadata/openai/itemId" });
  const emptied = parts.map((part) => ({ ...part, metadata: { openai: {} } }));
  expect(readJson(path).messages[0].parts).toEqual(
    emptied.with(3, { ...emptied[3], callID: `call_${hash16(callId)}` }),
  );
});

test("a session of many files is one session, whose findings name their files", async () => {
  const space = workspace();
  opencode.writeTree(space, [opencode.user(), bad()]);
  const { sessions } = await space.scan();
  expect(sessions).toMatchObject([
    { id: "ses_1", findings: [{ path: expect.stringMatching(/msg_1.prt_0\.json$/), line: 6 }] },
  ]);
});

test("beside a database, the JSON files are leftovers", async () => {
  const space = workspace();
  opencode.writeTree(space, [bad()]);
  space.copy("recordings/opencode-1.19.5/clean");
  expect((await space.scan()).sessions).toMatchObject([{ format: "opencode-sqlite" }]);
});
