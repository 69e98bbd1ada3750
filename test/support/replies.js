// The answer "hello" on each protocol's route, whole and as server-sent events.

const named = (...events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
const usage = { input_tokens: 1, output_tokens: 1 };

const part = { type: "output_text", text: "hello", annotations: [] };
const item = { type: "message", id: "msg_9", role: "assistant", status: "completed", content: [part] };
const response = {
  id: "resp_1",
  object: "response",
  created_at: 1,
  model: "a-model",
  status: "completed",
  output: [item],
  usage,
};
const inItem = { output_index: 0, content_index: 0, item_id: item.id };

const message = { id: "msg_9", type: "message", role: "assistant", content: [{ type: "text", text: "hello" }], usage };
const said = { role: "assistant", content: "hello" };
const completion = (key) => ({ id: "chatcmpl-1", choices: [{ index: 0, [key]: said, finish_reason: "stop" }] });

export const REPLIES = {
  responses: {
    whole: response,
    events: named(
      { type: "response.created", response: { ...response, output: [] } },
      { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
      { type: "response.content_part.added", ...inItem, part: { ...part, text: "" } },
      { type: "response.output_text.delta", ...inItem, delta: "hello" },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response },
    ),
  },
  messages: {
    whole: message,
    events: named({ type: "message_start", message }, { type: "message_stop" }),
  },
  completions: {
    whole: completion("message"),
    events: `data: ${JSON.stringify(completion("delta"))}\n\ndata: [DONE]\n\n`,
  },
};
