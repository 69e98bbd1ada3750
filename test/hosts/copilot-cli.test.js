import { expect, test } from "vitest";
import { copilot } from "../support/copilot-cli.js";
import { longId } from "../support/sessions.js";
import { deadPid, findingsOf, hash16, idleProcess, readJsonl, workspace } from "../support/workspace.js";

async function fixed(steps, options) {
  const space = workspace();
  const path = space.write(copilot.NAME, copilot.events(steps));
  const report = await space.fix(options);
  expect(report.failed).toEqual([]);
  return { findings: findingsOf(report), events: readJsonl(path) };
}

const pair = (id) => [copilot.message([id]), copilot.result(id)];
const custom = (id) => [
  copilot.message([], { toolRequests: [{ toolCallId: `custom_${id}`, name: "patch", type: "custom" }] }),
  copilot.result(`custom_${id}`),
];

test("a call ID may have 61 characters, and a custom one 60 after its prefix", async () => {
  expect((await fixed([...pair("a".repeat(61)), ...custom("b".repeat(60))])).findings).toEqual([]);
  const { findings, events } = await fixed([...pair("a".repeat(62)), ...custom("b".repeat(61))]);
  expect(findings).toEqual(["error invalid-call-id 2", "error invalid-call-id 4"]);
  expect([events[2].data.toolCallId, events[4].data.toolCallId]).toEqual([
    `call_${hash16("a".repeat(62))}`,
    `custom_call_${hash16("b".repeat(61))}`,
  ]);
});

test("a call is renamed wherever an event names it, but not in what the model wrote", async () => {
  const id = "a".repeat(90);
  const steps = (name) => [
    copilot.message([name], {
      serverTools: { provider: "openai-responses", functionCallNamespaces: { [name]: "files" } },
    }),
    ["tool.execution_start", { toolCallId: name, toolName: "view", arguments: { toolCallId: id } }],
    ["permission.requested", { requestId: "r1", permissionRequest: { toolCallIds: [name] } }],
    ["session.usage_record", { usage: { model: "gpt-5.5", parentToolCallId: name } }, { agentId: "sub" }],
    copilot.result(name),
  ];
  expect((await fixed(steps(id))).events).toEqual(copilot.events(steps(`call_${hash16(id)}`)));
});

test("a reused call ID is renamed from its second use on, and a request stored twice is removed", async () => {
  const again = `call_${hash16("call_1#2")}`;
  expect((await fixed([...pair("call_1"), ...pair("call_1")])).events).toEqual(
    copilot.events([...pair("call_1"), ...pair(again)]),
  );
  expect((await fixed([copilot.message(["call_1", "call_1"]), copilot.result("call_1")])).events).toEqual(
    copilot.events(pair("call_1")),
  );
});

test("missing results are added after the message's others, and linked into the chain", async () => {
  const { findings, events } = await fixed([copilot.message(["a", "b", "c"]), copilot.result("b"), copilot.user()], {
    unsafeFixes: true,
  });
  expect(findings).toEqual(["error missing-output 2", "error missing-output 2"]);
  expect(events.slice(2).map(({ data }) => data.toolCallId)).toEqual(["b", "a", "c", undefined]);
  expect(events.slice(1).map(({ parentId }) => parentId)).toEqual(events.slice(0, -1).map(({ id }) => id));
});

test.each([
  ["a result with no request", [copilot.result("a".repeat(90))]],
  ["no result at the end", [copilot.message(["a"])]],
  ["no result before a resume", [copilot.message(["a"]), ["session.resume", {}], copilot.user()]],
  ["no result before an abort", [copilot.message(["a"]), ["abort", {}], copilot.user()]],
  ["a subagent's long call", [[...copilot.message(["a".repeat(90)]), { agentId: "sub" }]]],
  ["long reasoning", [copilot.message([], copilot.reasoning(longId()))]],
  [
    "another API's server tools",
    [
      copilot.message([], {
        serverTools: { provider: "anthropic", items: [{ type: "web_search_call", id: longId() }] },
      }),
    ],
  ],
])("%s is no finding", async (_, steps) => {
  expect((await fixed(steps)).findings).toEqual([]);
});

test("a compaction retires what came before its start, and a failed one nothing", async () => {
  const steps = (success) => [
    ...pair("a".repeat(90)),
    ["session.compaction_start", {}],
    ...pair("b".repeat(90)),
    ["session.compaction_complete", { success, summaryContent: "summary" }],
  ];
  expect((await fixed(steps(true))).findings).toEqual(["warning invalid-call-id 2", "error invalid-call-id 5"]);
  expect((await fixed(steps(false))).findings).toEqual(["error invalid-call-id 2", "error invalid-call-id 5"]);
});

test("reasoning is judged once a resume says that it is kept", async () => {
  const { findings, events } = await fixed([
    copilot.message([], { content: "answer", ...copilot.reasoning(longId()) }),
    ["session.resume", { responsesReasoningKept: true }],
  ]);
  expect(findings).toEqual(["error unsafe-reasoning-id 2"]);
  expect(events[1].data).toEqual(copilot.events([copilot.answer("answer")])[1].data);
});

test("the lock of a live process stops the write", async () => {
  const space = workspace();
  space.write(copilot.NAME, copilot.events(pair("a".repeat(90))));
  const host = await idleProcess();
  for (const pid of [deadPid(), host.pid]) space.write(`session-state/${copilot.ID}/inuse.${pid}.lock`, `${pid}\n`);
  expect((await space.fix()).failed[0].reason).toContain(`inuse.${host.pid}.lock`);
  await host.stop();
  expect((await space.fix()).totals.fixed).toBe(1);
});

test("a different request under the same ID is renamed, not removed", async () => {
  const toolRequests = ["view", "edit"].map((name) => ({ toolCallId: "call_1", name }));
  const { events } = await fixed([copilot.message([], { toolRequests }), copilot.result("call_1")]);
  expect(events[1].data.toolRequests).toEqual([
    toolRequests[0],
    { toolCallId: `call_${hash16("call_1#2")}`, name: "edit" },
  ]);
});

test("a dry run lists the other reasoning that goes with a dropped item", async () => {
  const space = workspace();
  const reasoning = copilot.reasoning(longId());
  reasoning.reasoningBlocks.blocks.push(copilot.reasoning("rs_2").reasoningBlocks.blocks[0]);
  const kept = ["session.resume", { responsesReasoningKept: true }];
  const steps = [copilot.answer("a", reasoning), copilot.user(), copilot.answer("b", copilot.reasoning("rs_3")), kept];
  space.write(copilot.NAME, copilot.events(steps));
  const [{ edits }] = (await space.fix({ dryRun: true })).sessions[0].findings;
  expect(edits.map(({ line, pointer }) => `${line} ${pointer}`)).toEqual([
    "2 /data/reasoningBlocks/blocks/0",
    "2 /data/reasoningBlocks/blocks/1",
  ]);
});
