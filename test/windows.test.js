import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { shellWord } from "../src/common/shell.ts";
import { pi } from "./support/sessions.js";
import { IS_WINDOWS, idleProcess, snapshot, workspace } from "./support/workspace.js";

test.each([
  ["C:\\Users\\me\\a.jsonl", "C:\\Users\\me\\a.jsonl"],
  ["C:\\My Files\\a&b\\", '"C:\\My Files\\a&b"'],
  ["$env:x %PATH% it's", "'$env:x %PATH% it''s'"],
])("in a command for Windows, %s stays text", (word, quoted) => {
  expect(shellWord(word, "powershell")).toBe(quoted);
});

describe.runIf(IS_WINDOWS)("on Windows", () => {
  test("paths and globs take drive letters and backslashes", () => {
    const space = workspace();
    space.write("a (1)/b/one.jsonl", pi.broken());
    space.write("a (1)/old/two.jsonl", pi.broken());
    expect(space.store).toMatch(/^[A-Z]:\\/i);
    const count = (...args) => JSON.parse(space.cli(["scan", ...args, "--format", "json"]).stdout).totals.sessions;
    expect(count(`${space.store}\\a (1)\\b\\`)).toBe(1);
    expect(count(`${space.store}\\a (1)\\**\\*.jsonl`)).toBe(2);
    expect(count("store\\*\\b\\*.jsonl")).toBe(1);
    expect(count(space.store.replaceAll("\\", "/"), "--ignore", "**\\old\\*")).toBe(1);
    expect(space.cli(["scan", "store", "--format", "github"]).stdout).toContain("file=store/a (1)/b/one.jsonl,line=3");
  });

  test("backups go to the local application data by default", () => {
    const space = workspace();
    space.write("a.jsonl", pi.broken());
    const before = snapshot(space.store);
    const env = { COPILOT_REPLAY_REPAIR_BACKUP_DIR: "", LOCALAPPDATA: space.home };
    expect(space.cli(["scan", "store", "--fix"], { env }).status).toBe(0);
    expect(fs.readdirSync(join(space.home, "copilot-replay-repair", "Data", "backups"))).toHaveLength(1);
    expect(space.cli(["undo"], { env }).status).toBe(0);
    expect(snapshot(space.store)).toEqual(before);
  });

  test("a file that another process holds open is scanned, and not written until it is closed", async () => {
    const space = workspace();
    const path = space.write("a.jsonl", pi.broken());
    const before = snapshot(space.store);
    const host = await idleProcess(`fs.openSync(${JSON.stringify(path)}, "a")`);
    expect(await space.fix()).toMatchObject({
      totals: { errors: 1, fixed: 0 },
      failed: [{ reason: expect.stringContaining("open in another program") }],
    });
    expect(snapshot(space.store)).toEqual(before);
    await host.stop();
    expect((await space.fix()).totals.fixed).toBe(1);
  });
});
