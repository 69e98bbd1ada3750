// What VS Code and Copilot Chat do with a stored chat, written from their source and sharing no code with src/.
import fs from "node:fs";

function applyPatch(chat, { kind, k, v, i }) {
  if (![1, 2, 3].includes(kind)) throw new Error("unknown kind of patch");
  const holder = k.slice(0, -1).reduce((value, key) => value[key], chat);
  const key = k.at(-1);
  if (kind !== 2) holder[key] = kind === 1 ? v : undefined;
  else {
    holder[key] ||= [];
    if (i !== undefined) holder[key].length = i;
    holder[key].push(...(v ?? []));
  }
  return chat;
}

/** Throws wherever VS Code would open an empty chat instead. */
export function load(path) {
  const text = fs.readFileSync(path, "utf8");
  const lines = path.endsWith(".jsonl") ? text.split("\n").filter(Boolean) : [`{"kind":0,"v":${text}}`];
  const chat = lines
    .map((line) => JSON.parse(line))
    .reduce((state, entry) => (entry.kind === 0 ? entry.v : applyPatch(state, entry)), undefined);
  for (const { message, response = [], variableData } of chat.requests) {
    const lists = [message.parts, response, variableData?.variables ?? []];
    if (lists.some((list) => [...list].some((each) => each === null || each === undefined))) throw new Error("null");
  }
  return chat;
}

const textIn = (node) => node.text ?? node.children.map(textIn).join("");
const resultText = ({ content }) => content.map(({ value }) => (value.node ? textIn(value.node) : value)).join("");

function promptItem({ message, variableData, result }) {
  const rendered = result?.metadata?.renderedUserMessage?.map(({ text, imageUrl }) => text ?? imageUrl?.url);
  const attached = (variableData?.variables ?? []).map(({ value }) => value?.$base64 ?? value);
  return { role: "user", content: (rendered ?? [...attached, ...message.parts.map(({ text }) => text)]).join("") };
}

function roundItems(round, results, model) {
  // With a stateful marker the server holds the calls, answered or not.
  const calls = round.toolCalls.filter(({ id }) => results[id] || round.statefulMarker);
  if (round.toolCalls.length > 0 && calls.length === 0) return [];
  const { id, encrypted } = (round.modelId === model && round.thinking) || {};
  const onWire = (call) => call.id.split("__vscode-")[0];
  return [
    ...(encrypted ? [{ type: "reasoning", id, encrypted_content: encrypted }] : []),
    ...(round.response.trim() ? [{ role: "assistant", content: round.response }] : []),
    ...calls.map((call) => ({ type: "function_call", call_id: onWire(call), name: call.name })),
    ...calls
      .filter((call) => results[call.id])
      .map((call) => ({ type: "function_call_output", call_id: onWire(call), output: resultText(results[call.id]) })),
  ];
}

/** The history that goes with the next prompt, in the words of the Responses API. */
export function nextRequest(path, model = "gpt-5.4") {
  const { requests } = load(path);
  const metadata = requests.map(({ result }) => result?.metadata ?? {});
  const summaries = metadata.map((each) => each.summaries?.at(-1) ?? each.summary).filter(Boolean);
  let items = [];
  for (const [index, request] of requests.entries()) {
    const { toolCallRounds = [], toolCallResults = {} } = metadata[index];
    const shown = (request.response ?? []).map((part) => (part.kind ? "" : part.value)).join("");
    items.push(promptItem(request));
    for (const round of toolCallRounds.length > 0 ? toolCallRounds : [{ response: shown, toolCalls: [] }]) {
      const summary = summaries.findLast(({ toolCallRoundId }) => toolCallRoundId === round.id)?.text ?? round.summary;
      if (summary) items = [{ role: "user", content: summary }];
      else items.push(...roundItems(round, toolCallResults, model));
    }
  }
  return items;
}

/** Saves a request as VS Code does: first the prompt, then patches that find it by its position. */
export function saveTurn(path, { result, response, modelState, ...asked }) {
  const chat = load(path);
  const index = chat.requests.length;
  if (path.endsWith(".json")) {
    chat.requests.push({ ...asked, result, response, modelState });
    fs.writeFileSync(path, JSON.stringify(chat, null, 2));
    return;
  }
  const patches = [
    { kind: 2, k: ["requests"], v: [{ ...asked, response: [], modelState: { value: 0 } }] },
    { kind: 1, k: ["requests", index, "result"], v: result },
    { kind: 1, k: ["requests", index, "modelState"], v: modelState },
    { kind: 2, k: ["requests", index, "response"], v: response },
  ];
  fs.appendFileSync(path, patches.map((patch) => `${JSON.stringify(patch)}\n`).join(""));
}
