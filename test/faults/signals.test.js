import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { pi } from "../support/sessions.js";
import { litterIn, rehearsal, STORES, stateOf, undoEverything } from "../support/stores.js";
import { BIN, filesIn, IS_WINDOWS, ROOT, workspace } from "../support/workspace.js";

const CLI = join(ROOT, "test/support/signal-at-step.js");
const ARGS = { fix: ["scan", "store", "--fix"], undo: ["undo"] };

describe.each(Object.keys(STORES))("%s", (kind) => {
  test.each([["SIGKILL", "fix", 1], ["SIGKILL", "undo", 1], ...(IS_WINDOWS ? [] : [["SIGINT", "fix", 4]])])(
    "survives %s at any moment of %s",
    async (SIGNAL, command, stride) => {
      const { space, reset, original, repaired } = await rehearsal(kind);
      let halfway = 0;
      let step = 1;
      for (; ; step += stride) {
        await reset(command);
        const { stderr } = spawnSync(process.execPath, [CLI, ...ARGS[command]], {
          cwd: space.root,
          encoding: "utf8",
          env: { ...space.env, SIGNAL, STEP: String(step) },
        });
        if (stderr.includes("no such step")) break;
        if (![original, repaired].includes(await stateOf(space))) halfway += 1;
        if (SIGNAL === "SIGINT") expect(litterIn(space)).toEqual([]);

        // The next run may be either command.
        if (step % 2 === 0) await undoEverything(space);
        expect((await space.fix()).failed).toEqual([]);
        expect(await stateOf(space), `step ${step}`).toBe(repaired);
        expect(litterIn(space)).toEqual([]);
        await undoEverything(space);
        expect(await stateOf(space), `step ${step}`).toBe(original);
      }
      expect(step).toBeGreaterThan(5);
      // No system call renames two files at once. A kill between them is the one moment that the next run must finish.
      expect(halfway).toBe(kind === "many files" && SIGNAL === "SIGKILL" ? 1 : 0);
    },
  );
});

test("a stop between two sessions leaves a report that says so, and a run that undo reverses", async () => {
  const space = workspace();
  const paths = ["a.jsonl", "b.jsonl"].map((name) => space.write(name, pi.broken()));
  const controller = new AbortController();
  const report = await space.fix({
    signal: controller.signal,
    onProgress: ({ phase, done }) => phase === "repair" && done === 1 && controller.abort(),
  });
  expect(report).toMatchObject({
    sessions: [{ status: "repaired" }, { status: "unsafe" }],
    failed: [{ reason: expect.stringContaining("interrupted") }],
  });
  await space.undo(report.run);
  expect(fs.readFileSync(paths[0])).toEqual(fs.readFileSync(paths[1]));
});

test.skipIf(IS_WINDOWS)("Ctrl-C while standard input is read leaves no copy of it", async () => {
  const space = workspace();
  const child = spawn(process.execPath, [BIN, "scan", "-"], { env: { ...space.env, TMPDIR: space.home } });
  child.stdin.write("{");
  await vi.waitFor(() => expect(filesIn(space.home)).toHaveLength(1), 60_000);
  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([2, null]);
  expect(fs.readdirSync(space.home)).toEqual([]);
});
