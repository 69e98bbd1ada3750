// Every store that a real host wrote: the stuck ones are revived and restored, the others are left alone.
import fs from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { LADDER } from "../src/model/finding.ts";
import { stateOf, undoEverything } from "./support/stores.js";
import { fixture, ROOT, readJson, workspace } from "./support/workspace.js";

beforeEach(() => void vi.spyOn(fs, "fsyncSync").mockImplementation(() => {}));

const validate = new Ajv({ strict: true }).compile(readJson(join(ROOT, "schema/report.schema.json")));
const casesIn = (folder) =>
  fs.readdirSync(fixture(folder)).flatMap((host) =>
    fs
      .readdirSync(fixture(folder, host), { withFileTypes: true })
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => `${folder}/${host}/${name}`),
  );
const stuckCases = casesIn("stuck").map((name) => [name, readJson(fixture(`${name}.json`))]);
const healthyRecordings = fs
  .readFileSync(fixture("recordings/cases.tsv"), "utf8")
  .split("\n")
  .map((line) => line.split("\t"))
  .flatMap(([name, verdict]) => (verdict === "healthy" ? `recordings/${name}` : []));

describe.each(stuckCases.filter(([, { step }]) => step))("%s", (name, { step, keep = [] }) => {
  test(`is seen to be stuck, and needs no step past ${step}`, async () => {
    const space = workspace();
    space.copy(name);
    const original = await stateOf(space);
    expect((await space.scan()).sessions.filter(({ stuck }) => stuck)).toMatchObject([{ status: "unsafe" }]);
    for (const text of keep) expect(await space.export()).toContain(text);

    const report = await space.revive();
    expect([validate(JSON.parse(JSON.stringify(report))), validate.errors]).toEqual([true, null]);
    expect(report).toMatchObject({ failed: [], revival: { outcome: "stepped", resume: expect.any(String) } });
    expect(LADDER.slice(0, LADDER.indexOf(step) + 1)).toContain(report.revival.step);
    expect(await space.scan()).toMatchObject({ totals: { errors: 0 }, sessions: [{ stuck: false }] });
    expect((await space.revive()).revival.outcome).toBe("untried");
    expect((await space.undo()).failed).toEqual([]);
    expect(await stateOf(space)).toBe(original);
  });
});

test.each([
  ...casesIn("healthy"),
  ...healthyRecordings,
  ...stuckCases.flatMap(([name, { step }]) => (step ? [] : name)),
])("%s has no finding, and is never written", async (name) => {
  const space = workspace();
  space.copy(name);
  const original = await stateOf(space);
  expect((await space.fix({ unsafeFixes: true })).totals).toMatchObject({ errors: 0, warnings: 0, failed: 0 });
  expect((await space.revive()).revival).toMatchObject({
    step: null,
    outcome: expect.stringMatching(/not-stuck|failed-elsewhere/),
  });
  expect([await stateOf(space), fs.existsSync(space.backupDir)]).toEqual([original, false]);
});

test.each(casesIn("healthy"))("after any steps on %s, undo of each gives back what was before it", async (name) => {
  const space = workspace();
  space.copy(name);
  const [{ id: session }] = (await space.list()).filter(({ auxiliary }) => !auxiliary);
  const states = [];
  for (const options of [{ turns: 1 }, { step: "strip" }, { step: "shrink" }, { turns: 2 }]) {
    const before = await stateOf(space);
    const { failed, run } = await space.revive({ ...options, session });
    expect(failed).toEqual([]);
    if (run) states.unshift(before);
  }
  expect(states.length).toBeGreaterThan(0);
  for (const state of states) {
    expect((await space.undo()).failed).toEqual([]);
    expect(await stateOf(space)).toBe(state);
  }
  await undoEverything(space);
  expect(await stateOf(space)).toBe(states.at(-1));
});

test("a list, which reads heads and tails, agrees with a scan on every store", async () => {
  const space = workspace();
  for (const folder of ["stuck", "healthy", "recordings"]) space.copy(folder, join(space.store, folder));
  const facts = ({ path, id, format, lastTurn, updated, project }) =>
    `${path} ${id} ${format} ${lastTurn} ${updated} ${project ?? null}`;
  expect((await space.list()).map(facts).sort()).toEqual((await space.scan()).sessions.map(facts).sort());
});
