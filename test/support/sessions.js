// Small made-up sessions in each host's format.
import { createHash } from "node:crypto";

/** 408 characters of base64, as Copilot issues. */
export const longId = (seed = "") =>
  createHash("shake256", { outputLength: 305 }).update(String(seed)).digest("base64");

export const item = {
  user: (text = "hello") => ({ type: "message", role: "user", content: [{ type: "input_text", text }] }),
  message: (id, text = "answer") => ({
    type: "message",
    id,
    role: "assistant",
    content: [{ type: "output_text", text }],
  }),
  reasoning: (id, extra) => ({ type: "reasoning", id, encrypted_content: "gAAAAAsealed", summary: [], ...extra }),
  call: (callId, id) => ({ type: "function_call", id, call_id: callId, name: "read", arguments: "{}" }),
  output: (callId, output = "result") => ({ type: "function_call_output", call_id: callId, output }),
};

export const pi = {
  user: (text = "hello") => ({ role: "user", content: [{ type: "text", text }] }),
  assistant: (content, extra) => ({
    role: "assistant",
    content,
    api: "openai-responses",
    provider: "github-copilot",
    model: "gpt-5.5",
    stopReason: "stop",
    ...extra,
  }),
  refusal: (errorMessage, extra) => pi.assistant([], { stopReason: "error", errorMessage, ...extra }),
  result: (toolCallId, text = "result") => ({
    role: "toolResult",
    toolCallId,
    toolName: "read",
    content: [{ type: "text", text }],
  }),
  thinking: (id, extra) => ({
    type: "thinking",
    thinking: "thought",
    thinkingSignature: JSON.stringify(item.reasoning(id, extra)),
  }),
  text: (id, text = "answer") => ({ type: "text", text, textSignature: id && JSON.stringify({ v: 1, id }) }),
  call: (id) => ({ type: "toolCall", id, name: "read", arguments: {} }),
  /** Takes messages and whole entries. The one on line N gets the ID `eN` and, unless it names one, the parent before it. */
  session(steps, id = "11111111-1111-4111-8111-111111111111") {
    const entries = steps.map((step, index) => ({
      type: "message",
      id: `e${index + 2}`,
      parentId: index === 0 ? null : `e${index + 1}`,
      timestamp: "2026-05-17T06:40:00.000Z",
      ...(step.role ? { message: step } : step),
    }));
    return [
      { type: "session", version: 3, id, timestamp: "2026-05-17T06:40:00.000Z", cwd: "/home/user/project" },
      ...entries,
    ];
  },
  /** One turn, with one bad reasoning ID on line 3. */
  broken: (id) => pi.session([pi.user(), pi.assistant([pi.thinking(longId()), pi.text("msg_1")])], id),
  healthy: (id) => pi.session([pi.user(), pi.assistant([pi.thinking("rs_1"), pi.text("msg_1")])], id),
};

export const codex = {
  THREAD: "01a2abcb-75fd-7bc1-bd3c-51ffa8dab610",
  name: (id = codex.THREAD) => `sessions/2026/12/25/rollout-2026-12-25T06-02-47-${id}.jsonl`,
  event: (payload) => ({ type: "event_msg", payload }),
  refusal: (message) => codex.event({ type: "task_complete", error: { message } }),
  /** Takes items and whole lines. */
  rollout(steps, header) {
    const meta = { type: "session_meta", payload: { id: codex.THREAD, model_provider: "mock", ...header } };
    const lines = [meta, ...steps.map((step) => (step.payload ? step : { type: "response_item", payload: step }))];
    return lines.map((line, ordinal) => ({ timestamp: "2026-12-25T06:02:47.000Z", ordinal, ...line }));
  },
};

export { copilot } from "./copilot-cli.js";

export const opencode = {
  user: (...parts) => ({ info: { role: "user" }, parts }),
  assistant: (parts, info) => ({
    info: { role: "assistant", providerID: "github-copilot", modelID: "gpt-5.2-codex", ...info },
    parts,
  }),
  reasoning: (itemId, namespace = "openai") => ({
    type: "reasoning",
    text: "thought",
    metadata: { [namespace]: { itemId, reasoningEncryptedContent: "gAAAAAsealed" } },
  }),
  text: (itemId, namespace = "openai") => ({ type: "text", text: "answer", metadata: { [namespace]: { itemId } } }),
  tool: (callID, itemId) => ({
    type: "tool",
    tool: "read",
    callID,
    state: { status: "completed", input: {}, output: "result", time: { start: 1, end: 2 } },
    metadata: itemId && { openai: { itemId } },
  }),
  /** Message N gets the ID `msg_N`. */
  exported: (messages, version = "1.1.65") => ({
    info: { id: "ses_1", version },
    messages: messages.map(({ info, parts }, index) => ({ info: { id: `msg_${index}`, ...info }, parts })),
  }),
  writeTree(space, messages) {
    const { info, messages: numbered } = opencode.exported(messages);
    space.write("storage/session/global/ses_1.json", { ...info, time: { created: 1, updated: 1 } });
    for (const { info: message, parts } of numbered) {
      space.write(`storage/message/ses_1/${message.id}.json`, message);
      for (const [index, part] of parts.entries()) space.write(`storage/part/${message.id}/prt_${index}.json`, part);
    }
  },
};
