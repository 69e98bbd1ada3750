// Prints each target beside what this machine measures, and exits 1 if one is missed. Needs about 2.5 GB of temporary disk.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { database, transcripts } from "./corpus.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const CLI = here("../bin/copilot-replay-repair.js");
const scratch = fs.mkdtempSync(join(tmpdir(), "replay-bench-"));
// Some variables, such as NODE_EXTRA_CA_CERTS, slow the start of every Node process and would flatter the ratios.
const env = { PATH: process.env.PATH, COPILOT_REPLAY_REPAIR_BACKUP_DIR: join(scratch, "backups") };

function timed(args) {
  const start = performance.now();
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { env, encoding: "utf8", maxBuffer: 1 << 30 });
  return {
    seconds: (performance.now() - start) / 1000,
    megabytes: Number(/peak (\d+)$/.exec(stderr)?.[1]) / 1e6,
    stdout,
    status,
  };
}

const weighed = (args) => timed(["--require", here("peak-memory.cjs"), ...args]);

function checkTotals({ stdout }, expected) {
  const { totals } = JSON.parse(stdout);
  for (const name of Object.keys(expected).filter((each) => each in totals))
    assert.equal(totals[name], expected[name], name);
}

function scan(folder, totals) {
  const result = weighed([CLI, "scan", folder, "--format", "json"]);
  checkTotals(result, { ...totals, failed: 0 });
  return result;
}

function fix(folder) {
  const result = weighed([CLI, "scan", folder, "--fix"]);
  assert.equal(result.status, 0, result.stdout);
  assert.equal(timed([CLI, "undo"]).status, 0);
  fs.rmSync(env.COPILOT_REPLAY_REPAIR_BACKUP_DIR, { recursive: true });
  return result;
}

/** Takes turns between the jobs, so that a busy spell hits all alike. Gives each one's median time and highest peak. */
function sideBySide(rounds, ...jobs) {
  const results = Array.from({ length: rounds }, () => jobs.map((job) => job()));
  return jobs.map((_, job) => ({
    seconds: results.map((round) => round[job].seconds).sort((a, b) => a - b)[rounds >> 1],
    megabytes: Math.max(...results.map((round) => round[job].megabytes)),
  }));
}

function row(work, value, bound, limit, detail) {
  const holds = bound === "at least" ? value >= limit : value <= limit;
  if (!holds) process.exitCode = 1;
  console.log(
    `${holds ? "ok  " : "MISS"} ${work.padEnd(44)} ${value.toFixed(value < 50 ? 2 : 0).padStart(6)}  (${bound} ${limit})  ${detail}`,
  );
}

const ratio = (work, a, b, bound, limit) =>
  row(work, a.seconds / b.seconds, bound, limit, `${a.seconds.toFixed(3)} s / ${b.seconds.toFixed(3)} s`);
const memory = (work, { megabytes }, limit) => row(`${work}, peak MB`, megabytes, "at most", limit, "");

const SECTIONS = {
  corpus(folder) {
    const totals = transcripts(folder, { megabytes: 500, files: 200, brokenEvery: 10 });
    function baseline() {
      const result = weighed([here("baseline.js"), folder]);
      checkTotals(result, totals);
      return result;
    }
    const [plain, scanned, fixed] = sideBySide(
      5,
      baseline,
      () => scan(folder, totals),
      () => fix(folder),
    );
    ratio("500 MB in 200 files: baseline / scan", plain, scanned, "at least", 2.5);
    memory("500 MB in 200 files: scan", scanned, 200);
    ratio("500 MB in 200 files: --fix / scan", fixed, scanned, "at most", 2.5);
  },
  "one-file"(folder) {
    const inputs = [500, 50].map((megabytes) => [
      join(folder, `${megabytes}`),
      transcripts(join(folder, `${megabytes}`), { megabytes, files: 1, brokenEvery: 1 }),
    ]);
    for (const [name, job] of Object.entries({ scan, "--fix": fix })) {
      const [large, small] = sideBySide(3, ...inputs.map((input) => () => job(...input)));
      ratio(`one file, every ID bad: ${name} 500 / 50 MB`, large, small, "at most", 11);
      memory(`one file of 500 MB: ${name}`, large, 300);
    }
  },
  async many(folder) {
    const small = (path, files) => transcripts(path, { megabytes: files / 200, files, brokenEvery: 10 });
    for (const [name, build, count] of [
      ["small sessions", small, 20_000],
      ["database sessions", database, 2000],
    ]) {
      const inputs = [];
      for (const size of [count, count / 10])
        inputs.push([join(folder, name + size), await build(join(folder, name + size), size)]);
      const [large, tenth] = sideBySide(3, ...inputs.map((input) => () => scan(...input)));
      ratio(`${name}: scan ${count} / ${count / 10}`, large, tenth, "at most", 11);
    }
  },
  start() {
    const incident = () => timed([CLI, "scan", here("../fixtures/incident")]);
    assert.match(incident().stdout, /idsOver64 53/);
    ratio("the incident: scan / node -e 0", ...sideBySide(41, incident, () => timed(["-e", "0"])), "at most", 3);
  },
};

console.log(`Node ${process.version}, ${process.platform}, ${cpus().length} x ${cpus()[0].model}`);
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS)) {
    await SECTIONS[name](join(scratch, name));
    fs.rmSync(join(scratch, name), { recursive: true, force: true });
  }
} finally {
  fs.rmSync(scratch, { recursive: true, force: true });
}
