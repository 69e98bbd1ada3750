// A model of pi resuming a session against an endpoint. It shares no code with the product.
import fs from "node:fs";
import { pi } from "./sessions.js";
import { readJsonl, toJsonl } from "./workspace.js";

/** The messages that the next request would hold. A thinking block with no signature is not sent. */
export function historyOf(path) {
  const entries = readJsonl(path).slice(1);
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const messages = [];
  for (let entry = entries.at(-1); entry; entry = byId.get(entry.parentId))
    if (entry.type === "message" && entry.message.stopReason !== "error") messages.unshift(entry.message);
  const isSent = (block) => block.type !== "thinking" || block.thinkingSignature;
  return messages.map((message) => ({ ...message, content: message.content.filter(isSent) }));
}

/** Sends a prompt, and records the answer, or the error that `endpoint` gives for the request. True if answered. */
export function resume(path, endpoint, extra) {
  const error = endpoint(JSON.stringify(historyOf(path)));
  const entries = readJsonl(path);
  const [asked, answered] = [1, 2].map((offset) => `try${entries.length + offset}`);
  const entry = (id, parentId, message) => ({
    type: "message",
    id,
    parentId,
    timestamp: "2026-05-18T06:40:00.000Z",
    message,
  });
  const reply = error ? pi.refusal(error, extra) : pi.assistant([pi.text(undefined)], extra);
  fs.appendFileSync(
    path,
    toJsonl([entry(asked, entries.at(-1).id, pi.user("continue")), entry(answered, asked, reply)]),
  );
  return !error;
}
