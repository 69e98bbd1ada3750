// Each `add…` takes a recording, the store's folder and a number of rounds. It adds one session and gives its ID.
import fs from "node:fs";
import { dirname, join } from "node:path";
import { logOf, newSession, withLongOutput } from "./rounds.js";

export function put(path, content) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, content);
}

const recordedFiles = (recording) =>
  fs
    .readdirSync(recording, { recursive: true })
    .filter((name) => /\.(jsonl?|yaml)$/.test(name))
    .map((name) => [name, fs.readFileSync(join(recording, name), "utf8")]);

export const addLog = (headLines) => (recording, folder, roundCount) => {
  const files = recordedFiles(recording);
  const { id, rounds } = newSession(/[0-9a-f]{8}(-[0-9a-f]+){4}/.exec(files[0][0])[0], roundCount);
  for (const [name, text] of files) {
    const lines = text.trimEnd().split("\n");
    const log = name.endsWith(".jsonl") && logOf(lines.slice(0, headLines), lines.slice(headLines), rounds);
    put(join(folder, rounds[0](name)), log ? `${log.join("\n")}\n` : rounds[0](text));
  }
  return id;
};

export function addTree(recording, folder, roundCount) {
  const files = recordedFiles(recording);
  const { id, rounds } = newSession(/ses_\w+/.exec(files.join())[0], roundCount);
  for (const [name, text] of files)
    for (const rename of /msg_/.test(name) ? rounds : [rounds[0]])
      put(join(folder, rename(name)), withLongOutput(rename(text)));
  return id;
}

/** One Responses item a line. The file's name is its ID. */
export function addItems(recording, folder, roundCount) {
  const items = JSON.parse(recordedFiles(recording)[0][1]).map((item) => JSON.stringify(item));
  const { id, rounds } = newSession("00000000-0000-items", roundCount);
  put(join(folder, `${id}.jsonl`), `${logOf([], items, rounds).join("\n")}\n`);
  return id;
}

/** A VS Code chat: an empty snapshot, then each round's requests as patches. The recording's last line is torn. */
export function addChat(recording, folder, roundCount) {
  const [first, ...lines] = fs.readFileSync(recording, "utf8").split("\n").slice(0, -1);
  const { v: chat } = JSON.parse(first);
  const { id, rounds } = newSession(chat.sessionId, roundCount);
  const patches = [JSON.stringify({ kind: 2, k: ["requests"], v: chat.requests }), ...lines];
  const log = [JSON.stringify({ kind: 0, v: { ...chat, sessionId: id, requests: [] } })];
  let requestCount = 0;
  for (const rename of rounds) {
    const before = requestCount;
    for (const patch of patches.map((each) => JSON.parse(rename(each)))) {
      if (patch.k[0] === "requests" && patch.k.length === 1) requestCount += patch.v.length;
      else if (patch.k[0] === "requests") patch.k[1] += before;
      log.push(withLongOutput(JSON.stringify(patch)));
    }
  }
  put(join(folder, `${id}.jsonl`), `${log.join("\n")}\n`);
  return id;
}
