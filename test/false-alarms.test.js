// Shapes that look like faults and are not.
import fs from "node:fs";
import { expect, test } from "vitest";
import { codex, copilot, item, longId, opencode, pi } from "./support/sessions.js";
import { snapshot, workspace } from "./support/workspace.js";

const SIGNED = [
  { type: "thinking", thinking: "thought", thinkingSignature: longId() },
  { type: "text", text: "answer", textSignature: longId(2) },
];
const turnOn = (fields, callId) =>
  pi.session([pi.user(), pi.assistant([...SIGNED, pi.call(callId)], fields), pi.result(callId)]);
const LONG_CALL = `${longId("call")}|${longId("item")}`;

/** Their signatures are as long as a bad item ID, and are none. */
const OTHER_APIS = [
  ["pi: Anthropic signatures", "a.jsonl", turnOn({ api: "anthropic-messages" }, "toolu_1")],
  ["pi: Gemini signatures", "a.jsonl", turnOn({ api: "google-generative-ai", provider: "google" }, LONG_CALL)],
  ["pi: a Chat Completions turn", "a.jsonl", turnOn({ api: "openai-completions" }, "call_1")],
  ["OpenClaw: a local message, whatever its api says", "a.jsonl", turnOn({ provider: "openclaw" }, LONG_CALL)],
  [
    "Copilot CLI: reasoningOpaque on a Claude turn",
    copilot.NAME,
    copilot.events([copilot.user(), copilot.answer("done", { model: "claude-opus", reasoningOpaque: longId() })]),
  ],
  [
    "opencode: a Gemini call ID",
    "a.json",
    opencode.exported([
      opencode.assistant([opencode.tool(longId())], { providerID: "google", modelID: "gemini-3-pro" }),
    ]),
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

test.each(OTHER_APIS)("strip keeps the answer and the calls: %s", async (_, name, content) => {
  const space = workspace();
  const path = space.write(name, content);
  const visible = () => fs.readFileSync(path, "utf8").match(/"(text|content|toolCallId|callID)": ?"[^"]*"/g);
  const before = visible();
  expect((await space.strip()).totals).toMatchObject({ sessions: 1, failed: 0 });
  expect(visible()).toEqual(before);
});
