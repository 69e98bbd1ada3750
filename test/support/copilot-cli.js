// Builds Copilot CLI event logs that its real loader takes. A step is `[type, data, envelope]`.
const ID = "0337fc69-bbf8-46c2-b248-53f33a9507f8";
const TIME = "2026-12-25T06:02:47.000Z";

const eventId = (line) => `00000000-0000-4000-8000-${String(line).padStart(12, "0")}`;

/** What each type of event must have besides what a test gives it. */
const REQUIRED = {
  "assistant.message": { messageId: "m1" },
  "assistant.turn_start": { turnId: "0" },
  "session.resume": { resumeTime: TIME, eventCount: 1 },
  "session.error": { errorType: "query" },
  abort: { reason: "user_initiated" },
};

export const copilot = {
  ID,
  TIME,
  NAME: `session-state/${ID}/events.jsonl`,
  eventId,
  user: (content = "hello", extra = {}) => ["user.message", { content, ...extra }],
  /** A call is its ID, or the fields in which it differs from the usual. */
  message: (calls = [], extra = {}) => [
    "assistant.message",
    {
      model: "gpt-5.5",
      content: "",
      toolRequests: calls.map((call) => ({
        toolCallId: "call_1",
        name: "view",
        arguments: {},
        type: "function",
        ...(typeof call === "object" ? call : { toolCallId: call }),
      })),
      ...extra,
    },
  ],
  answer: (content = "done", extra = {}) => copilot.message([], { content, ...extra }),
  result: (toolCallId, extra) => ["tool.execution_complete", { toolCallId, success: true, ...extra }],
  error: (message, extra) => ["session.error", { message, ...extra }],
  reasoning: (id) => ({
    reasoningOpaque: id,
    encryptedContent: "gAAAAAsealed",
    reasoningBlocks: {
      provider: "openai-responses",
      blocks: [{ type: "reasoning", id, summary: [], encrypted_content: "gAAAAAsealed" }],
    },
  }),
  events(steps, copilotVersion = "1.0.52") {
    const header = { sessionId: ID, version: 1, producer: "copilot-agent", copilotVersion, startTime: TIME };
    return [["session.start", { ...header, context: { cwd: "/home/user/project" } }], ...steps].map(
      ([type, data, envelope], index) => ({
        type,
        data: { ...REQUIRED[type], ...data },
        id: eventId(index + 1),
        timestamp: TIME,
        parentId: index === 0 ? null : eventId(index),
        ...envelope,
      }),
    );
  },
};
