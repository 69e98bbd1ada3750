// Shapes that look like faults and are not.
import { expect, test } from "vitest";
import { codex, copilot, item, longId, opencode, pi } from "./support/sessions.js";
import { snapshot, workspace } from "./support/workspace.js";

const LONG_CALL = `${longId("call")}|${longId("item")}`;
const foreignTurn = (fields) =>
  pi.session([
    pi.user(),
    pi.assistant(
      [
        { type: "thinking", thinking: "thought", thinkingSignature: longId() },
        { type: "text", text: "answer", textSignature: longId(2) },
        pi.call(LONG_CALL),
      ],
      fields,
    ),
    pi.result(LONG_CALL),
    pi.result("unpaired"),
  ]);

const OTHER_APIS = [
  ["pi: Anthropic signatures", "a.jsonl", foreignTurn({ api: "anthropic-messages" })],
  ["pi: Gemini signatures", "a.jsonl", foreignTurn({ api: "google-generative-ai", provider: "google" })],
  ["pi: a Chat Completions turn", "a.jsonl", foreignTurn({ api: "openai-completions" })],
  ["OpenClaw: a local message, whatever its api says", "a.jsonl", foreignTurn({ provider: "openclaw" })],
  [
    "Copilot CLI: reasoningOpaque on a Claude turn",
    copilot.NAME,
    copilot.events([copilot.message([longId(2)], { model: "claude-opus", reasoningOpaque: longId() }), copilot.user()]),
  ],
  [
    "opencode: a Gemini call ID",
    "a.json",
    opencode.exported([opencode.assistant([opencode.tool(longId())], { modelID: "gemini-3-pro" })]),
  ],
];

test.each([
  ...OTHER_APIS,
  [
    "Copilot CLI: the user's own shell command",
    copilot.NAME,
    copilot.events([copilot.user(), copilot.result(longId(), { isUserRequested: true })]),
  ],
  [
    "Codex: reasoning with no ID",
    codex.name(),
    codex.rollout([item.reasoning(undefined), item.reasoning(null), item.message(undefined)], {
      model_provider: "github-copilot",
    }),
  ],
  [
    "opencode: one reasoning ID across parts",
    "a.json",
    opencode.exported(
      [opencode.assistant([opencode.reasoning("rs_1"), opencode.reasoning("rs_1"), opencode.text("msg_1")])],
      "1.0.185",
    ),
  ],
])("%s", async (_, name, content) => {
  const space = workspace();
  space.write(name, content);
  const before = snapshot(space.store);
  for (const target of [undefined, "copilot", "openai"]) {
    const { sessions, totals } = await space.fix({ target, unsafeFixes: true });
    expect(sessions).toMatchObject([{ status: "healthy", findings: [] }]);
    expect(totals).toMatchObject({ idsOver64: 0, callIdsOver64: 0, orphanOutputs: 0, duplicateIds: 0 });
  }
  expect(snapshot(space.store)).toEqual(before);
});

test.each(OTHER_APIS)("strip leaves this alone too: %s", async (_, name, content) => {
  const space = workspace();
  space.write(name, content);
  const before = snapshot(space.store);
  expect((await space.strip()).totals).toMatchObject({ sessions: 1, failed: 0 });
  expect(snapshot(space.store)).toEqual(before);
});
