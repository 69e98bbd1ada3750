import fs from "node:fs";
import { expect, test } from "vitest";
import { longId } from "../support/sessions.js";
import { findingsOf, fixture, hash16, readJson, workspace } from "../support/workspace.js";

const paused = () => readJson(fixture("recordings/openai-agents-0.20.0/long-call-id/run-state-paused.json"));
const call = (callId, id) => ({ type: "function_call", id, callId, name: "read", providerData: { id } });
const result = (callId) => ({ type: "function_call_result", callId });

test("both copies of an ID change in session items", async () => {
  const space = workspace();
  const path = space.write("a.json", [call("a", longId()), result("a")]);
  expect((await space.fix()).sessions[0].format).toBe("agents-sdk");
  expect(readJson(path)).toEqual([call("a", `fc_${hash16(longId())}`), result("a")]);
});

test("what the SDK heals is no finding, and what a compaction retires is a warning", async () => {
  const space = workspace();
  const compaction = { type: "compaction", encrypted_content: "gAAAAAsealed" };
  const healed = [
    { type: "reasoning", providerData: {} },
    call("a"),
    { role: "user", content: "hello" },
    call("b", "fc_b"),
    call("b", "fc_b"),
    result("b"),
  ];
  space.write("a.jsonl", [call("old", longId()), compaction, ...healed, result("lost")]);
  expect(findingsOf(await space.scan())).toEqual(["warning overlong-item-id 1", "error orphan-output 9"]);
});

test("a RunState's copies, approvals and positions follow the repair, but not the application's data", async () => {
  const space = workspace();
  const state = paused();
  const { callId, id } = state.generatedItems[1].rawItem;
  state.context = { approvals: { read: { approved: [callId], messages: { [callId]: "fine" } } }, context: { callId } };
  const path = space.write("a.json", state);
  expect((await space.fix()).failed).toEqual([]);
  const { context, ...rest } = readJson(path);
  const renamed = `call_${hash16(callId)}`;
  expect(context).toEqual({
    approvals: { read: { approved: [renamed], messages: { [renamed]: "fine" } } },
    context: { callId },
  });
  for (const old of [callId, id]) expect(JSON.stringify(rest)).not.toContain(old);
  expect(rest.currentResponseGeneratedItemOwnership).toMatchObject({
    generatedItemStartIndex: 0,
    generatedItemEndIndexExclusive: 4,
    interruptionGeneratedItemIndexes: [2, 3],
  });
  expect(rest.lastProcessedResponse.newItems.map(({ type }) => type)).toEqual(["tool_call_item", "tool_call_item"]);
});

test.each([
  { $schemaVersion: "1.23" },
  { previousResponseId: "resp_1" },
  { pendingSessionWrite: {} },
  { pendingAgentToolRuns: { a: "{}" } },
])("a RunState with %o is reported and not written", async (fields) => {
  const space = workspace();
  const path = space.write("a.json", { ...paused(), ...fields });
  const before = fs.readFileSync(path);
  expect((await space.fix()).sessions).toMatchObject([
    { status: "unsafe", notes: [expect.stringContaining("cannot be repaired")] },
  ]);
  expect(fs.readFileSync(path)).toEqual(before);
});

test("a call whose item ID is also its call ID keeps the call ID", async () => {
  const space = workspace();
  const generatedItems = [{ type: "reasoning", id: longId() }, call("call_1", "call_1")].map((rawItem) => ({
    rawItem,
  }));
  const context = { approvals: { read: { rejected: ["call_1"] } } };
  const path = space.write("a.json", { $schemaVersion: "1.22", originalInput: "hello", generatedItems, context });
  await space.fix();
  expect(readJson(path)).toMatchObject({
    context,
    generatedItems: [{ rawItem: call("call_1", `fc_${hash16("call_1")}`) }],
  });
});

test("the calls of a Chat Completions turn are not judged, although they are saved with no ID", async () => {
  const space = workspace();
  const message = { type: "message", id: "FAKE_ID", role: "assistant", content: [] };
  space.write("a.json", [message, call(longId()), result(longId()), message]);
  expect((await space.scan()).sessions[0].status).toBe("healthy");
});

test("dropped reasoning takes its merged repeat along", async () => {
  const space = workspace();
  const [user, reasoning] = [
    { type: "message", role: "user", content: "hello" },
    { type: "reasoning", id: "rs_1", providerData: {} },
  ];
  const path = space.write("a.json", [user, reasoning, user, reasoning, user]);
  expect((await space.fix()).failed).toEqual([]);
  expect(readJson(path)).toEqual([user, user, user]);
});
