// Each section takes an empty folder and the scale of its data.
import assert from "node:assert/strict";
import fs from "node:fs";
import { basename, join } from "node:path";
import { CLI, checkTotals, findById, fix, list, revive, scan } from "./commands.js";
import { forkChain, forkFan } from "./forks.js";
import { growth, here, ratio, sideBySide, timed, weighed } from "./measure.js";
import { transcripts } from "./transcripts.js";

const PI_SESSIONS = ".pi/agent/sessions/project";
const piStore = (home, shape) => transcripts(join(home, PI_SESSIONS), shape);

/** A store of `size` and one of a tenth of it. */
function largeAndTenth(folder, size, build) {
  const tenth = Math.max(1, Math.round(size / 10));
  const stores = [tenth * 10, tenth].map((each) => ({ home: join(folder, `${each}`), size: each }));
  const built = stores.map(({ home, size }) => ({ home, ...build(home, size) }));
  const files = fs
    .readdirSync(built[0].home, { recursive: true })
    .map((name) => fs.statSync(join(built[0].home, name)));
  const bytes = files.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
  console.log(`     ${built[0].totals.sessions} sessions, ${Math.round(bytes / 1e6)} MB`);
  return built;
}

function measureGlances(store, scanned) {
  for (const [work, command] of Object.entries({ list, revive, "scan --session": findById }))
    ratio(`${work} / scan`, ...sideBySide(3, () => command(store)), scanned, "at most", 0.1);
}

/** The targets that hold for every store. `judge` gets the times of the yardstick and of the scan. */
function measureStore([large, tenth], yardstick, judge) {
  const [plain, scanned, small] = sideBySide(
    3,
    yardstick,
    () => scan(large),
    () => scan(tenth),
  );
  judge(plain, scanned);
  growth("scan", scanned, small);
  measureGlances(large, scanned);
  return scanned;
}

const recordedStore = (name, sessions, rounds, limit) => (folder, scale) => {
  const stores = largeAndTenth(folder, sessions * scale, (home, size) =>
    JSON.parse(timed([here("build-store.js"), name, home, size, rounds], folder).stdout),
  );
  function plainParse() {
    const run = timed([here("plain-parse.js"), stores[0].home], folder);
    assert.ok(Number(run.stdout) > stores[0].totals.functionCalls, run.stderr);
    return run;
  }
  measureStore(stores, plainParse, (plain, scanned) => ratio("scan / plain parse", scanned, plain, "at most", limit));
};

const measureGrowth = (work, stores, command, rounds) =>
  growth(work, ...sideBySide(rounds, ...stores.map((store) => () => command(store))));

function measureScanAndFix(stores) {
  measureGrowth("scan", stores, scan, 3);
  measureGrowth("--fix", stores, fix, 1);
}

export const SECTIONS = {
  pi(folder, scale) {
    const stores = largeAndTenth(folder, 200 * scale, (home, files) =>
      piStore(home, { megabytes: files * 2.5, files, brokenEvery: 10 }),
    );
    const [{ home, totals }] = stores;
    const baseline = () => checkTotals(weighed([here("baseline.js"), join(home, PI_SESSIONS)], home), totals);
    const scanned = measureStore(stores, baseline, (plain, own) => ratio("baseline / scan", plain, own, "at least", 5));
    ratio("--fix / scan", fix(stores[0]), scanned, "at most", 2.5);
  },
  "oh-my-pi": recordedStore("oh-my-pi", 120, 100, 0.7),
  codex: recordedStore("codex", 120, 60, 0.7),
  "copilot-cli": recordedStore("copilot-cli", 120, 60, 0.7),
  "opencode-sqlite": recordedStore("opencode-sqlite", 100, 50, 1),
  "openclaw-sqlite": recordedStore("openclaw-sqlite", 100, 100, 1),
  "opencode-files": recordedStore("opencode-files", 80, 30, 1.5),
  vscode: recordedStore("vscode", 100, 100, 0.7),
  "raw-items": recordedStore("raw-items", 100, 120, 0.7),
  "large-sessions"(folder, scale) {
    const store = { home: folder, ...piStore(folder, { megabytes: 500 * scale, files: 20, brokenEvery: 10 }) };
    measureGlances(store, ...sideBySide(3, () => scan(store)));
  },
  "small-files"(folder, scale) {
    const build = (home, files) => piStore(home, { megabytes: files / 200, files, brokenEvery: 10 });
    measureGrowth("scan", largeAndTenth(folder, 20_000 * scale, build), scan, 3);
  },
  "one-file"(folder, scale) {
    const build = (home, megabytes) => piStore(home, { megabytes, files: 1, brokenEvery: 1 });
    measureScanAndFix(largeAndTenth(folder, 500 * scale, build));
  },
  "fork-chain": (folder, scale) => measureScanAndFix(largeAndTenth(folder, 400 * scale, forkChain)),
  "fork-fan": (folder, scale) => measureScanAndFix(largeAndTenth(folder, 400 * scale, forkFan)),
  start(folder) {
    for (const name of ["bin", "dist", "package.json"])
      fs.cpSync(join(CLI, "../..", name), join(folder, name), {
        recursive: true,
        filter: (path) => !path.endsWith(".cache"),
      });
    const programs = [CLI, join(folder, "bin", basename(CLI)), join(CLI, "../../dist/cli/main.js")];
    const scans = programs.map((program) => () => timed([program, "scan", here("../fixtures/incident")], folder));
    for (const incident of scans) assert.match(incident().stdout, /idsOver64 53/);
    const [bare, launched, uncached, unbundled] = sideBySide(21, () => timed(["-e", "0"], folder), ...scans);
    ratio("one small file / node -e 0", launched, bare, "at most", 2);
    console.log(
      `     without the compile cache ${uncached.seconds.toFixed(3)} s, from modules ${unbundled.seconds.toFixed(3)} s`,
    );
  },
};
