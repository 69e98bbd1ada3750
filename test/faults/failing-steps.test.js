import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { Database } from "../../src/storage/sqlite/database.ts";
import { ALL_STEPS, interceptSteps, systemError, WRITING_STEPS } from "../support/fs-steps.js";
import { litterIn, rehearsal, stateOf, WRITES } from "../support/stores.js";

/** Runs `command` while `fails(step)` decides each step's fate. */
async function withFailures(run, command, names, fails) {
  const step = (name, args) => {
    const code = fails(name, args);
    // A real close gives the descriptor up even when it reports an error.
    if (code && name === "closeSync") fs.closeSync(args[0]);
    if (code) throw systemError(code);
  };
  const restores = [interceptSteps(names, step), interceptSteps(["exec", "run"], step, Database.prototype)];
  const reasons = await run(command);
  for (const restore of restores) restore();
  return reasons;
}

describe.each(Object.keys(WRITES))("%s", (kind) => {
  test.each(["fix", "undo"])("survives an error at every step of %s", async (command) => {
    const { space, reset, run, expectRecovery, original, repaired } = await rehearsal(kind);
    const [start, goal] = command === "fix" ? [original, repaired] : [repaired, original];
    const outcomes = new Set();
    for (let failing = 1, count = 1; count >= failing - 1; failing += 1) {
      reset(command);
      count = 0;
      const reasons = await withFailures(run, command, ALL_STEPS, () => ++count === failing && "EIO");
      expect(await stateOf(space), `step ${failing}: ${reasons}`).toBe(reasons.length > 0 ? start : goal);
      for (const reason of reasons) expect(reason).toContain("EIO");
      outcomes.add(reasons.length > 0);
      await expectRecovery(`step ${failing}`);
    }
    expect(outcomes).toEqual(new Set([true, false]));
  });

  test("survives a disk that fills up at any write and stays full", async () => {
    const { space, reset, run, original, repaired } = await rehearsal(kind);
    const causes = new Set();
    const takesSpace = (name) => /^(writeFile|appendFile|mkdir)Sync$|^run$/.test(name);
    for (let room = 0, count = 1; count > room - 1; room += 1) {
      reset("fix");
      count = 0;
      const fails = (name) => takesSpace(name) && ++count > room && "ENOSPC";
      const reasons = await withFailures(run, "fix", WRITING_STEPS, fails);
      expect(await stateOf(space)).toBe(reasons.length > 0 ? original : repaired);
      expect(litterIn(space)).toEqual([]);
      for (const reason of reasons) expect(reason).toContain("no space left");
      for (const reason of reasons) causes.add(reason.includes("backup") ? "backup folder" : "store");
    }
    expect(causes).toEqual(new Set(["store", "backup folder"]));
  });
});
