// What reaches the wire on Messages and Chat Completions. Each shape was tried in 1.0.52 and 1.0.102.
import { expect, test } from "vitest";
import { copilot } from "../support/copilot-cli.js";
import { findingsOf, readJsonl, workspace } from "../support/workspace.js";

const [OLD, NEW] = ["1.0.52", "1.0.102"];
const MODELS = { messages: "claude-sonnet-4-5", chat: "gpt-4.1" };
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

function stored(steps, version, protocol, error = "400 Bad Request") {
  const space = workspace();
  const events = copilot.events([copilot.user(), ...steps, copilot.user(), copilot.error(error)], version);
  for (const { data } of events) if (data.model) data.model = MODELS[protocol];
  return { space, path: space.write(copilot.NAME, events) };
}

const rulesIn = async ({ space }) => (await space.scan()).sessions[0].findings.map(({ rule }) => rule);
const call = (fields) => [copilot.message([fields]), copilot.result(fields.toolCallId ?? "call_1")];
const notice = ["system.notification", { content: "A command has finished.", kind: { type: "shell_completed" } }];
const LATE = [copilot.message(["a", "b"]), copilot.result("a"), notice, copilot.result("b")];
const modelChange = ["session.model_change", { newModel: MODELS.messages }];
const thinking = (signature) => ({
  reasoningOpaque: signature,
  reasoningBlocks: { provider: "anthropic-messages", blocks: [{ type: "thinking", thinking: "hm", signature }] },
});

test.each([
  ["a late result", "messages", LATE, ["misplaced-output"], []],
  ["a late result", "chat", LATE, ["misplaced-output"], []],
  [
    "a result after a resume",
    "chat",
    [copilot.message(["a"]), ["session.resume"], notice, copilot.result("a")],
    [],
    [],
  ],
  [
    "a late result of a tool that ran on through a resume",
    "chat",
    [copilot.message(["a"]), ["session.resume", { sessionWasActive: true }], notice, copilot.result("a")],
    ["misplaced-output"],
    [],
  ],
  ["a missing result", "messages", [copilot.message(["a"]), notice], ["missing-output"], []],
  ["a second result", "messages", [...call({}), copilot.result("call_1")], [], []],
  ["a reused ID", "messages", [...call({}), ...call({})], ["duplicate-id"], ["duplicate-id"]],
  ["punctuation in an ID", "messages", call({ toolCallId: "f.view:0" }), ["invalid-call-id"], ["invalid-call-id"]],
  [
    "the same before a model change",
    "messages",
    [...call({ toolCallId: "f:0" }), modelChange],
    ["invalid-call-id"],
    [],
  ],
  ["punctuation in an ID", "chat", call({ toolCallId: "f.view:0" }), [], []],
  ["no name", "chat", call({ name: "" }), ["invalid-tool-call"], ["invalid-tool-call"]],
  ["cut arguments", "messages", call({ arguments: '{"path":' }), [], []],
  ["cut arguments", "chat", call({ arguments: '{"path":' }), ["invalid-tool-call"], ["invalid-tool-call"]],
  ["a list for arguments", "messages", call({ arguments: [1] }), ["invalid-tool-call"], []],
  ["no arguments", "chat", call({ arguments: undefined }), ["invalid-tool-call"], []],
  ["a custom call's free text", "chat", call({ type: "custom", arguments: "*** patch" }), [], []],
  ["blank text", "messages", [copilot.answer(" \n"), copilot.user(""), copilot.answer("")], [], []],
  ["thinking with no signature", "messages", [copilot.answer("a", thinking(""))], [], []],
])("%s on %s is a finding only in the versions that send it", async (_, protocol, steps, inOld, inNew) => {
  expect(await rulesIn(stored(steps, OLD, protocol))).toEqual(inOld);
  expect(await rulesIn(stored(steps, NEW, protocol))).toEqual(inNew);
});

test("a late result is moved up behind its message's other results", async () => {
  const { space, path } = stored(LATE, OLD, "messages");
  const lines = readJsonl(path);
  await space.fix();
  expect(readJsonl(path)).toEqual([0, 1, 2, 3, 5, 4, 6, 7].map((index) => lines[index]));
});

test("an error about pairing outranks what a newer version is known to mend", async () => {
  const error = "400 messages.1: `tool_use` ids were found without `tool_result` blocks immediately after: b";
  expect(await rulesIn(stored(LATE, NEW, "messages", error))).toEqual(["misplaced-output"]);
});

test("an older host loses the result of a reused ID on Chat Completions, so the ID is changed", async () => {
  const error = "400 An assistant message with 'tool_calls' must be followed by tool messages";
  const { space, path } = stored([...call({}), ...call({})], OLD, "chat", error);
  expect(findingsOf(await space.fix())).toEqual(["error duplicate-id 5"]);
  const [first, second] = [3, 5].map((index) => readJsonl(path)[index].data.toolCallId);
  expect([first, second]).toEqual(["call_1", expect.stringMatching(/^call_[\da-f]{16}$/)]);
});

test("a malformed call goes with its result, and the rest of its message stays", async () => {
  const steps = [copilot.message([{ name: "" }, "b"]), copilot.result("call_1"), copilot.result("b")];
  const { space, path } = stored(steps, NEW, "messages");
  await space.fix({ unsafeFixes: true });
  const [, , message, result, prompt] = readJsonl(path);
  expect(message.data.toolRequests.map(({ toolCallId }) => toolCallId)).toEqual(["b"]);
  expect([result.data.toolCallId, prompt.type]).toEqual(["b", "user.message"]);
});

test("an image's type is corrected on its attachment, whether it is inline or an asset", async () => {
  const asset = { assetId: "sha256:1", type: "image", mimeType: "image/png", byteLength: 70, data: PNG };
  const attachments = [{ data: PNG }, { assetId: "sha256:1" }, { assetId: "sha256:lost" }].map((fields) => ({
    type: "blob",
    mimeType: "image/jpeg",
    ...fields,
  }));
  const steps = [["session.binary_asset", asset], copilot.answer(), copilot.user("see", { attachments })];
  const { space, path } = stored(steps, NEW, "messages");
  await space.fix();
  const types = readJsonl(path)[4].data.attachments.map(({ mimeType }) => mimeType);
  expect(types).toEqual(["image/png", "image/png", "image/jpeg"]);
});

test("strip takes signed thinking out of a message and keeps its text", async () => {
  const { space, path } = stored([copilot.answer("kept", thinking("EqSigned"))], NEW, "messages");
  await space.strip();
  expect(readJsonl(path)[2].data).toEqual({
    messageId: "m1",
    model: MODELS.messages,
    content: "kept",
    toolRequests: [],
  });
});

const LONG = "c".repeat(50);
const TOO_LONG =
  "400 Invalid 'messages[2].tool_calls[0].id': string too long. Expected a string with maximum length 40";
const usage = (apiEndpoint) => ["session.usage_record", { usage: { model: "gpt-5.5", apiCallId: "r1", apiEndpoint } }];

test.each([
  ["the model's name", [copilot.message([LONG])], "400", false],
  ["the recorded endpoint", [usage("/chat/completions"), copilot.message([LONG], { apiCallId: "r1" })], "400", true],
  ["a response ID", [copilot.message([LONG], { apiCallId: "chatcmpl-1" })], "400", true],
  ["a later model change", [copilot.message([LONG]), ["session.model_change", { newModel: "gpt-4.1" }]], "400", true],
  ["the error's wording", [copilot.message([LONG])], TOO_LONG, true],
])("the protocol is told by %s", async (_, steps, error, isChat) => {
  const space = workspace();
  const events = [copilot.user(), copilot.answer(), copilot.user(), ...steps, copilot.result(LONG)];
  space.write(copilot.NAME, copilot.events([...events, copilot.error(error)]));
  expect(await rulesIn({ space })).toEqual(isChat ? ["invalid-call-id"] : []);
});
