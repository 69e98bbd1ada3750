// Builds the benchmark's inputs. The same arguments give the same bytes, and each builder returns the right totals.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { writeDatabase } from "../dist/storage/sqlite/transactions.js";

let counter = 0;
const noise = (length) => createHash("shake256", { outputLength: length }).update(String(counter++)).digest();
let seed = 1;
function randomBelow(limit) {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}

// Tool output is source code: short lines, quotes and backslashes to escape, and now and then a non-ASCII word.
const TOKENS = [
  "let",
  "yield",
  "total",
  "rows.filter(row)",
  '"path"',
  "=>",
  "{",
  "}",
  "for",
  "(cause)",
  "async",
  "dir\\file",
  "answer",
  "17",
  "//",
  "todo",
  "export",
  "with",
];
const CODE = Array.from({ length: 20_000 }, () => {
  const words = Array.from({ length: 2 + randomBelow(9) }, () => TOKENS[randomBelow(TOKENS.length)]);
  return "  ".repeat(randomBelow(4)) + words.join(" ") + (randomBelow(150) === 0 ? " → naïve 文字" : "");
});
const SEALED = noise(300_000).toString("base64");

function code(lineCount) {
  const start = randomBelow(CODE.length - lineCount);
  return CODE.slice(start, start + lineCount).join("\n");
}

function* turnMessages(newId) {
  const usage = {
    input: 10,
    output: 5,
    cacheRead: 0,
    cacheWrite: 0,
    totalTokens: 15,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
  };
  function assistant(blocks, stopReason) {
    const start = randomBelow(SEALED.length - 5000);
    const reasoning = {
      type: "reasoning",
      id: newId("rs"),
      encrypted_content: SEALED.slice(start, start + 1000 + randomBelow(4000)),
      summary: [],
    };
    const content = [{ type: "thinking", thinking: code(2), thinkingSignature: JSON.stringify(reasoning) }, ...blocks];
    return {
      role: "assistant",
      content,
      api: "openai-responses",
      provider: "github-copilot",
      model: "gpt-5.5",
      usage,
      stopReason,
    };
  }
  yield [{ role: "user", content: [{ type: "text", text: code(1 + randomBelow(4)) }] }];
  for (let steps = randomBelow(8); steps > 0; steps -= 1) {
    const ids = Array.from({ length: 1 + randomBelow(3) }, () => `call_${noise(12).toString("hex")}|${newId("fc")}`);
    const calls = ids.map((id) => ({ type: "toolCall", id, name: "read", arguments: { path: "src/example.ts" } }));
    const output = () => [{ type: "text", text: code(1 + randomBelow(randomBelow(8) === 0 ? 1200 : 120)) }];
    yield [
      assistant(calls, "toolUse"),
      ...ids.map((toolCallId) => ({
        role: "toolResult",
        toolCallId,
        toolName: "read",
        content: output(),
        isError: false,
      })),
    ];
  }
  yield [
    assistant(
      [{ type: "text", text: code(1 + randomBelow(20)), textSignature: JSON.stringify({ v: 1, id: newId("msg") }) }],
      "stop",
    ),
  ];
}

function writeTranscript(path, bytes, isBroken, totals) {
  function newId(prefix) {
    const id = isBroken ? noise(305).toString("base64") : `${prefix}_${noise(24).toString("hex")}`;
    totals.idsOver64 += Number(isBroken);
    totals.maxIdLen = Math.max(totals.maxIdLen, id.length);
    return id;
  }
  const file = fs.openSync(path, "w");
  const timestamp = "2026-05-17T06:40:00.000Z";
  const entryId = (number) => (number === 0 ? null : number.toString(16).padStart(8, "0"));
  let size = fs.writeSync(
    file,
    `${JSON.stringify({ type: "session", version: 3, id: noise(16).toString("hex"), timestamp, cwd: "/home/user/project" })}\n`,
  );
  for (let count = 0; size < bytes; ) {
    for (const step of turnMessages(newId)) {
      for (const message of step) {
        size += fs.writeSync(
          file,
          `${JSON.stringify({ type: "message", id: entryId(count + 1), parentId: entryId(count++), timestamp, message })}\n`,
        );
        totals.functionCalls += Number(message.role === "toolResult");
      }
      if (size >= bytes && step[0].role !== "user") break;
    }
  }
  fs.closeSync(file);
}

/** pi transcripts. In every `brokenEvery`-th file, each item ID has 408 characters. */
export function transcripts(folder, { megabytes, files, brokenEvery }) {
  fs.mkdirSync(folder, { recursive: true });
  const totals = { sessions: files, functionCalls: 0, idsOver64: 0, maxIdLen: 0, orphanOutputs: 0, duplicateIds: 0 };
  for (let n = 0; n < files; n += 1)
    writeTranscript(
      join(folder, `${String(n).padStart(6, "0")}.jsonl`),
      (megabytes * 1e6) / files,
      n % brokenEvery === 0,
      totals,
    );
  return { ...totals, functionOutputs: totals.functionCalls };
}

/** An opencode database of copies of one recorded session, which has four overlong call IDs. */
export async function database(folder, sessions) {
  fs.cpSync(new URL("../fixtures/recordings/opencode-1.19.5/long-call-id", import.meta.url), folder, {
    recursive: true,
  });
  const copies = `WITH RECURSIVE copy(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copy WHERE n < ${sessions})`;
  await writeDatabase(join(folder, "opencode.db"), (db) =>
    db.exec(`${copies} INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
               SELECT id || n, project_id, slug, directory, title, version, time_created, time_updated FROM copy, session;
             ${copies} INSERT INTO message SELECT n || id, session_id || n, time_created, time_updated, data FROM copy, message;
             ${copies} INSERT INTO part SELECT n || id, n || message_id, session_id || n, time_created, time_updated, data FROM copy, part`),
  );
  return { sessions, functionCalls: 4 * sessions, callIdsOver64: 4 * sessions };
}
