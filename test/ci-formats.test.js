import { join } from "node:path";
import Ajv from "ajv-draft-04";
import addFormats from "ajv-formats";
import { expect, test } from "vitest";
import { pi } from "./support/sessions.js";
import { IS_WINDOWS, ROOT, readJson, workspace } from "./support/workspace.js";

test("SARIF is valid, with relative paths and lines", () => {
  const ajv = new Ajv({ strict: false, unicodeRegExp: false });
  addFormats(ajv);
  const validate = ajv.compile(
    readJson(join(ROOT, "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json")),
  );
  const space = workspace();
  space.write("a b#.jsonl", pi.broken());
  space.write("bad.json", "{");
  space.copy("recordings/opencode-1.19.5/long-call-id", join(space.store, "db"));
  const sarif = JSON.parse(space.cli(["scan", space.store, "--format", "sarif"]).stdout);
  validate(sarif);
  expect(validate.errors).toBeNull();
  expect(validate({ ...sarif, version: "3" })).toBe(false);

  const [{ results, tool, invocations }] = sarif.runs;
  expect(results).toHaveLength(5);
  expect(results[0]).toMatchObject({
    level: "error",
    locations: [{ physicalLocation: { artifactLocation: { uri: "store/a%20b%23.jsonl" }, region: { startLine: 3 } } }],
  });
  for (const { ruleId, ruleIndex } of results) expect(tool.driver.rules[ruleIndex].id).toBe(ruleId);
  expect(invocations).toMatchObject([{ executionSuccessful: false, toolExecutionNotifications: [{ level: "error" }] }]);
});

test.skipIf(IS_WINDOWS)("GitHub annotations are escaped, and a repaired finding gets none", () => {
  const space = workspace();
  space.write("a,b:100%\n::warning::.jsonl", pi.broken());
  expect(space.cli(["scan", "store", "--format", "github"])).toMatchObject({
    status: 1,
    stdout:
      "::error file=store/a%2Cb%3A100%25%0A%3A%3Awarning%3A%3A.jsonl,line=3,title=unsafe-reasoning-id::reasoning ID has 408 characters\n" +
      "1 session: 1 error, 0 warnings, 0 fixed, 0 failed\n",
  });
  expect(space.cli(["scan", "store", "--format", "github", "--fix"]).stdout).not.toContain("::error");
});
