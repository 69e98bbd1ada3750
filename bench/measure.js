// Runs whole processes, and prints each figure beside its target.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Runs Node with `home` as all of its environment: variables such as NODE_EXTRA_CA_CERTS slow every start. */
export function timed(args, home) {
  const env = { HOME: home, USERPROFILE: home };
  const start = performance.now();
  const run = spawnSync(process.execPath, args, { env, encoding: "utf8", maxBuffer: 1 << 30 });
  const seconds = (performance.now() - start) / 1000;
  return { ...run, seconds, megabytes: Number(/peak (\d+)$/.exec(run.stderr)?.[1]) / 1e6 };
}

export const weighed = (args, home) => timed(["--require", here("peak-memory.cjs"), ...args], home);

/** Takes turns between the jobs, so that a busy spell hits all alike. Gives each one's median time and highest peak. */
export function sideBySide(rounds, ...jobs) {
  const results = Array.from({ length: rounds }, () => jobs.map((job) => job()));
  return jobs.map((_, job) => ({
    seconds: results.map((round) => round[job].seconds).sort((a, b) => a - b)[rounds >> 1],
    megabytes: Math.max(...results.map((round) => round[job].megabytes)),
  }));
}

function row(work, value, bound, limit, detail) {
  const holds = bound === "at least" ? value >= limit : value <= limit;
  if (!holds) process.exitCode = 1;
  const figure = value.toFixed(value < 50 ? 2 : 0).padStart(6);
  console.log(`${holds ? "ok  " : "MISS"} ${work.padEnd(40)} ${figure}  ${`(${bound} ${limit})`.padEnd(14)} ${detail}`);
}

export const ratio = (work, a, b, bound, limit) =>
  row(work, a.seconds / b.seconds, bound, limit, `${a.seconds.toFixed(3)} s / ${b.seconds.toFixed(3)} s`);

export const memory = (work, { megabytes }) => row(`${work}: peak MB`, megabytes, "at most", 300, "");

/** The targets for ten times the data. */
export function growth(work, large, tenth) {
  ratio(`${work}: time / a tenth's`, large, tenth, "at most", 11);
  const detail = `${large.megabytes.toFixed(0)} MB / ${tenth.megabytes.toFixed(0)} MB`;
  row(`${work}: memory / a tenth's`, large.megabytes / tenth.megabytes, "at most", 1.5, detail);
  memory(work, large);
}
