// The baseline: the plain readline script that anyone would write to look for long IDs and orphans. It repairs nothing.
import fs from "node:fs";
import { join } from "node:path";
import readline from "node:readline";

const folder = process.argv[2];
const totals = { functionCalls: 0, functionOutputs: 0, idsOver64: 0, maxIdLen: 0, orphanOutputs: 0 };

function itemIdOf(block) {
  if (block.type === "toolCall") return block.id.split("|")[1];
  return JSON.parse(block.thinkingSignature ?? block.textSignature).id;
}

for (const name of fs.readdirSync(folder)) {
  const called = new Set();
  for await (const line of readline.createInterface(fs.createReadStream(join(folder, name)))) {
    const { role, content, toolCallId } = JSON.parse(line).message ?? {};
    if (role === "toolResult") totals.functionOutputs += 1;
    if (role === "toolResult" && !called.has(toolCallId)) totals.orphanOutputs += 1;
    for (const block of role === "assistant" ? content : []) {
      const { length } = itemIdOf(block);
      if (length > 64) totals.idsOver64 += 1;
      if (length > totals.maxIdLen) totals.maxIdLen = length;
      if (block.type === "toolCall") called.add(block.id);
    }
  }
  totals.functionCalls += called.size;
}
console.log(JSON.stringify({ totals }));
