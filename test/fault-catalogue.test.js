import fs from "node:fs";
import { parse } from "node:path";
import { expect, test } from "vitest";
import { FAULTS } from "../src/protocols/refusal.ts";
import { fixture, workspace } from "./support/workspace.js";

const CURES = {
  "--fix": (space) => space.fix(),
  "--unsafe-fixes": (space) => space.fix({ unsafeFixes: true }),
  strip: (space) => space.strip(),
};

const CATALOGUE = [
  ["foreign-connection", "recorded-refusal", "strip"],
  ["long-id", "unsafe-reasoning-id", "--fix"],
  ["malformed-id", "invalid-item-id", "--fix"],
  ["long-call-id", "invalid-call-id", "--fix"],
  ["bad-ciphertext", "damaged-reasoning", "--fix"],
  ["lone-reasoning", "dangling-reasoning", "--fix"],
  ["lost-reasoning", "recorded-refusal", "strip"],
  ["item-not-found", "damaged-reasoning", "--fix"],
  ["output-without-call", "orphan-output", "--fix"],
  ["call-without-output", "missing-output", "--unsafe-fixes"],
  ["duplicate-item", "duplicate-id", "--fix"],
  ["empty-call-id", "invalid-call-id", "--fix"],
  ["bad-tool-name", "invalid-tool-call", "--unsafe-fixes"],
  ["plain-reasoning", "damaged-reasoning", "--fix"],
  ["damaged-file", "damaged-line", "--fix"],
  ["opaque", "unsafe-reasoning-id", "--fix"],
];

test("every fixture has a case here", () => {
  expect(CATALOGUE.map(([name]) => name).sort()).toEqual(
    fs
      .readdirSync(fixture("faults"))
      .map((file) => parse(file).name)
      .sort(),
  );
});

test.each(CATALOGUE)("%s is found by %s, and the mildest cure is %s", async (name, rule, mildest) => {
  const space = workspace();
  const file = fs.readdirSync(fixture("faults")).find((each) => parse(each).name === name);
  space.write(file, fs.readFileSync(fixture("faults", file)));
  const [{ findings }] = (await space.scan()).sessions;
  expect(new Set(findings.map((finding) => `${finding.severity} ${finding.rule}`))).toEqual(new Set([`error ${rule}`]));

  let cure = "nothing";
  for (const [flag, apply] of Object.entries(CURES)) {
    expect((await apply(space)).failed).toEqual([]);
    if ((await space.scan()).totals.errors > 0) continue;
    cure = flag;
    break;
  }
  expect(cure).toBe(mildest);
  const fault = FAULTS.find((each) => each.name === name);
  expect(fault.rules).toContain(rule);
  expect(fault.cure.toLowerCase()).toContain(mildest);
});
