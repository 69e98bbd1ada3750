// node bench/build-store.js STORE HOME SESSIONS ROUNDS
// Builds a large store from recordings, where its host keeps it in a home folder. Prints the last session's ID and the
// totals that a scan must report. A process of its own, since libsql holds a database until exit.
import { join } from "node:path";
import { addOpenclawRows, addOpencodeRows } from "./database-stores.js";
import { addChat, addItems, addLog, addTree } from "./file-stores.js";
import { here } from "./measure.js";

const BROKEN_EVERY = 10;
const OPENCODE = ".local/share/opencode";
const CHATS = ".vscode-server/data/User/workspaceStorage/0a1b/chatSessions";
/** Every other recording has four. */
const RECORDED_CALLS = { "recordings/openclaw-2026.9.6/clean": 2 };

const cleanAnd = (version, broken) => ["clean", broken].map((name) => `recordings/${version}/${name}`);

/** For each store: its folder, how to add a session, and the fixtures of a healthy and a broken one. */
const STORES = {
  "oh-my-pi": [".omp/agent", addLog(2), ...cleanAnd("oh-my-pi-18.2.3", "long-call-id")],
  codex: [".codex", addLog(1), ...cleanAnd("codex-0.177.3", "long-call-id")],
  "copilot-cli": [".copilot", addLog(1), ...cleanAnd("copilot-cli-1.0.102", "long-call-id")],
  "opencode-files": [OPENCODE, addTree, ...cleanAnd("opencode-1.1.65", "long-ids")],
  "opencode-sqlite": [OPENCODE, addOpencodeRows, ...cleanAnd("opencode-1.19.5", "long-call-id")],
  "openclaw-sqlite": [".openclaw", addOpenclawRows, ...cleanAnd("openclaw-2026.9.6", "proxy-long-ids")],
  vscode: [CHATS, addChat, "vscode/torn-log.jsonl"],
  "raw-items": ["items", addItems, ...cleanAnd("openai-7.79.0", "long-call-id")],
};

const [name, home, ...counts] = process.argv.slice(2);
const [sessions, rounds] = counts.map(Number);
const [folder, add, healthy, broken = healthy] = STORES[name];
let [lastId, calls] = [undefined, 0];
for (let n = 0; n < sessions; n += 1) {
  const fixture = n % BROKEN_EVERY === 0 ? broken : healthy;
  lastId = add(here(`../fixtures/${fixture}`), join(home, folder), rounds);
  calls += rounds * (RECORDED_CALLS[fixture] ?? 4);
}
const totals = { sessions, functionCalls: calls, functionOutputs: calls, orphanOutputs: 0, duplicateIds: 0 };
// Raw items have no host, so they must be named.
console.log(JSON.stringify({ lastId, totals, paths: name === "raw-items" ? [join(home, folder)] : [] }));
