// npm run bench -- [--scale 0.1] [section...]
// Prints each target beside what this machine measures, and exits 1 if one is missed. Needs 2 GB of temporary disk.
import fs from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { SECTIONS } from "./sections.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: "string", default: "1" } },
});
const scale = Number(values.scale);
if (!(scale > 0) || !positionals.every((name) => Object.hasOwn(SECTIONS, name))) {
  console.error(`usage: npm run bench -- [--scale NUMBER] [${Object.keys(SECTIONS).join(" ")}]`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${process.platform}, ${cpus().length} x ${cpus()[0].model}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(SECTIONS)) {
  console.log(`\n${name}`);
  const folder = fs.mkdtempSync(join(tmpdir(), "replay-bench-"));
  try {
    SECTIONS[name](folder, scale);
  } catch (error) {
    process.exitCode = 1;
    console.log(`FAIL ${error.message}`);
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}
