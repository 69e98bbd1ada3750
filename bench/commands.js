// The measured commands. Each takes a store, { home, paths, lastId, totals }, and fails if the command's answer is wrong.
import assert from "node:assert/strict";
import { here, timed, weighed } from "./measure.js";

export const CLI = process.env.BENCH_CLI ?? here("../bin/copilot-replay-repair.js");

function reportOf({ stdout, stderr, status }) {
  assert.ok(status < 2 && stdout !== "", `${stderr}${stdout.slice(-1000)}`);
  return JSON.parse(stdout);
}

export function checkTotals(run, expected) {
  const { totals } = reportOf(run);
  for (const name of Object.keys(expected).filter((each) => each in totals))
    assert.equal(totals[name], expected[name], name);
  return run;
}

export const scan = ({ home, paths = [], totals }) =>
  checkTotals(weighed([CLI, "scan", ...paths, "--format", "json"], home), totals);

/** Leaves the store as it was. */
export function fix({ home }) {
  const run = weighed([CLI, "scan", "--all", "--fix"], home);
  assert.equal(run.status, 0, run.stdout);
  assert.equal(timed([CLI, "undo"], home).status, 0);
  return run;
}

export function list({ home, paths = [], totals }) {
  const run = timed([CLI, "list", ...paths, "--format", "json", "--limit", `${totals.sessions}`], home);
  assert.equal(reportOf(run).sessions.length, totals.sessions);
  return run;
}

/** No session of the benchmark's is stuck, so this looks at them all and then has nothing to do. */
export function revive({ home, paths = [] }) {
  const run = timed([CLI, "revive", ...paths], home);
  assert.match(run.stdout + run.stderr, /No session is stuck/);
  return run;
}

export const findById = ({ home, paths = [], lastId }) =>
  checkTotals(timed([CLI, "scan", ...paths, "--session", lastId, "--format", "json"], home), { sessions: 1 });
