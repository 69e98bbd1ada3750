import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { Database } from "../../src/storage/sqlite/database.ts";
import { ALL_STEPS, interceptSteps, systemError, WRITING_STEPS } from "../support/fs-steps.js";
import { litterIn, rehearsal, STORES, stateOf, undoEverything } from "../support/stores.js";

/** Runs `command` while `fails(step)` decides each step's fate. Returns what the user is told went wrong. */
async function withFailures(space, command, names, fails) {
  const step = (name, args) => {
    const code = fails(name, args);
    // A real close gives the descriptor up even when it reports an error.
    if (code && name === "closeSync") fs.closeSync(args[0]);
    if (code) throw systemError(code);
  };
  const restores = [interceptSteps(names, step), interceptSteps(["exec", "run"], step, Database.prototype)];
  try {
    return (await space[command]()).failed.map(({ reason }) => reason);
  } catch (error) {
    return [error.message];
  } finally {
    for (const restore of restores) restore();
  }
}

describe.each(Object.keys(STORES))("%s", (kind) => {
  test.each(["fix", "undo"])("survives an error at every step of %s", async (command) => {
    const { space, reset, original, repaired } = await rehearsal(kind);
    const outcomes = new Set();
    for (let failing = 1, count = 1; count >= failing - 1; failing += 1) {
      await reset(command);
      count = 0;
      const reasons = await withFailures(space, command, ALL_STEPS, () => ++count === failing && "EIO");
      const [start, goal] = command === "fix" ? [original, repaired] : [repaired, original];
      expect(await stateOf(space), `step ${failing}: ${reasons}`).toBe(reasons.length > 0 ? start : goal);
      for (const reason of reasons) expect(reason).toContain("EIO");
      outcomes.add(reasons.length > 0);

      expect((await space.fix()).failed).toEqual([]);
      expect(litterIn(space)).toEqual([]);
      await undoEverything(space);
      expect(await stateOf(space)).toBe(original);
    }
    expect(outcomes).toEqual(new Set([true, false]));
  });

  test("survives a disk that fills up at any write and stays full", async () => {
    const { space, reset, original, repaired } = await rehearsal(kind);
    const causes = new Set();
    const takesSpace = (name) => /^(writeFile|appendFile|mkdir)Sync$|^run$/.test(name);
    for (let room = 0, count = 1; count > room - 1; room += 1) {
      await reset("fix");
      count = 0;
      const reasons = await withFailures(
        space,
        "fix",
        WRITING_STEPS,
        (name) => takesSpace(name) && ++count > room && "ENOSPC",
      );
      expect(await stateOf(space)).toBe(reasons.length > 0 ? original : repaired);
      expect(litterIn(space)).toEqual([]);
      for (const reason of reasons) expect(reason).toContain("no space left");
      for (const reason of reasons) causes.add(reason.includes("backup") ? "backup folder" : "store");
    }
    expect(causes).toEqual(new Set(["store", "backup folder"]));
  });
});
