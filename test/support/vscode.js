// Builders for VS Code chats.
import fs from "node:fs";
import { extname } from "node:path";
import { revive } from "../../src/index.ts";
import { load, nextRequest, saveTurn } from "./vscode-host.js";
import { fixture, workspace } from "./workspace.js";

export const CHATS = "Code/User/workspaceStorage/0a1b/chatSessions";
export const FORMS = [".jsonl", ".json"];

let count = 0;

export function round(fields = {}) {
  count += 1;
  return { response: "", toolCalls: [], id: `round-${count}`, modelId: "gpt-5.4", originApi: "responses", ...fields };
}

export const call = (id, fields) => ({ id: `${id}__vscode-${count++}`, name: "read_file", arguments: "{}", ...fields });
export const thinking = (id = `rs_${count++}`) => ({ id, text: "", encrypted: "gAAAAAsealed" });
export const refusal = (reason) => ({
  code: "failed",
  message: `Sorry, your request failed. Please try again.\n\nClient Request Id: 401-500\n\nReason: ${reason}`,
});

/** A call is answered with its `result`, unless that is null. */
export function request(text, rounds = [round({ response: "Done." })], { errorDetails, metadata, ...fields } = {}) {
  const calls = rounds.flatMap(({ toolCalls }) => toolCalls).filter(({ result }) => result !== null);
  const results = calls.map(({ id, result = "ok" }) => [id, { $mid: 20, content: [{ $mid: 21, value: result }] }]);
  const toolCallRounds = rounds.map((each) => ({
    ...each,
    toolCalls: each.toolCalls.map(({ result: _, ...stored }) => stored),
  }));
  const toolCallResults = results.length > 0 ? Object.fromEntries(results) : undefined;
  return {
    requestId: `request_${count++}`,
    modelId: "copilot/gpt-5.4",
    message: { text, parts: [{ kind: "text", text }] },
    response: rounds.map(({ response }) => ({ value: response })),
    result: { errorDetails, metadata: { toolCallRounds, toolCallResults, ...metadata } },
    modelState: { value: errorDetails ? 3 : 1 },
    ...fields,
  };
}

export const refused = (reason, fields) => request("Go on.", [], { errorDetails: refusal(reason), ...fields });
export const chatOf = (requests) => ({
  version: 3,
  responderUsername: "GitHub Copilot",
  sessionId: "chat-1",
  requests,
});

function placed(name, content) {
  const space = workspace();
  const path = space.write(`${CHATS}/${name}`, content);
  return { ...space, path, revive: (options) => revive(path, { backupDir: space.backupDir, ...options }) };
}

/** A store with one chat, saved turn by turn. */
export function storeWith(requests, form = ".jsonl") {
  const space = placed(`chat-1${form}`, form === ".json" ? chatOf([]) : [{ kind: 0, v: chatOf([]) }]);
  for (const each of requests) saveTurn(space.path, each);
  return space;
}

export const storeWithText = (text, form = ".jsonl") => placed(`chat-1${form}`, text);
export const recorded = (name) => fs.readFileSync(fixture("vscode", name), "utf8");
export const storeWithRecording = (name) => storeWithText(recorded(name), extname(name));
export const promptsIn = (path) => load(path).requests.map(({ message }) => message.text);

/** Revives and retries until `objection` has nothing against the history. Returns the steps and their runs. */
export async function climb(space, objection, model) {
  const taken = [];
  for (let tries = 0; tries < 12; tries += 1) {
    const { revival, run, failed } = await space.revive();
    if (!revival.step) return [...taken, { step: failed[0]?.reason ?? "export" }];
    taken.push({ step: revival.step, run });
    const reason = objection(nextRequest(space.path, model));
    if (!reason) break;
    saveTurn(space.path, refused(`Request Failed: 400 ${reason}`));
  }
  return taken;
}
