import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { probe, repair, sanitizeInput, sanitizePayload, scan, UsageError } from "../src/index.ts";
import { item, longId } from "./support/sessions.js";
import { fixture, hash16, ROOT, readJson, workspace } from "./support/workspace.js";

const withoutId = ({ id: _, ...rest }) => rest;
const rehashed = (prefix) => (input) => [{ ...input[0], id: `${prefix}_${hash16(input[0].id)}` }];

/** Where our rules go further than the reference sanitizer. docs/library.md lists the same. */
const DIFFERENCES = {
  "message: overlong msg_ id is left overlong": rehashed("msg"),
  "message: overlong id with a dot is left overlong": rehashed("msg"),
  "function_call: overlong fc_ id is left overlong": rehashed("fc"),
  "function_call_output: gets the msg prefix": rehashed("fco"),
  "custom_tool_call: a well-formed ctc_ id is rewritten, with the msg prefix": (input) => input,
  "message: numeric id": (input) => input.map(withoutId),
  "function_call: overlong call_id is not looked at": ([call]) => [
    { ...call, call_id: `call_${hash16(call.call_id)}` },
  ],
  "sequence: well-formed ids after a dropped reasoning item are kept": (input) => input.slice(1).map(withoutId),
  "sequence: adjacent bad reasoning items all go": (input) => [input[2], withoutId(input[4])],
  "sequence: duplicates, orphans and non-objects are ignored": (input) => input.with(1, withoutId(input[1])),
};

describe("the reference sanitizer's vectors", () => {
  test.each(readJson(fixture("sanitizer-vectors.json")).vectors)("$name", ({ name, input, output }) => {
    // Most vectors are one lone item, which the reference does not look at as a whole history.
    const result = sanitizeInput(input, { target: "copilot", skipRules: ["dangling-reasoning"] });
    expect(result).toEqual(DIFFERENCES[name]?.(input) ?? output);
  });
});

function deepFreeze(value) {
  for (const member of Object.values(value)) if (typeof member === "object" && member) deepFreeze(member);
  return Object.freeze(value);
}

test.each(["long-ids", "long-call-id"])(
  "sanitizeInput gives what --fix gives for %s, and leaves its input alone",
  async (name) => {
    const space = workspace();
    const [path] = space.copy(`recordings/openai-7.79.0/${name}`);
    const sanitized = sanitizeInput(deepFreeze(readJson(path)));
    expect((await space.fix()).totals.fixed).toBeGreaterThan(0);
    expect(sanitized).toEqual(readJson(path));
  },
);

test("sanitizePayload touches only an input array", () => {
  const tools = [{ id: longId() }];
  const findings = [];
  const body = deepFreeze({ tools, input: [item.user(), item.reasoning(longId()), item.message("msg_1")] });
  const result = sanitizePayload(body, { onFinding: (finding) => findings.push(finding) });
  expect(result).toEqual({ tools, input: [item.user(), item.message(undefined)] });
  expect(result.tools).toBe(tools);
  expect(findings).toMatchObject([{ rule: "unsafe-reasoning-id", pointer: "/input/1/id", inputIndex: 1, fixed: true }]);
  for (const same of [{ input: "text" }, { input: [item.user()] }, { messages: [] }, null])
    expect(sanitizePayload(same)).toBe(same);
});

test("sanitizePayload reads store and previous_response_id", () => {
  const input = [item.reasoning("rs_1", { encrypted_content: undefined }), item.message(undefined)];
  expect(sanitizePayload({ input }).input).toHaveLength(2);
  expect(sanitizePayload({ input, store: false }).input).toHaveLength(1);
  const fragment = { previous_response_id: "resp_1", input: [item.output("c".repeat(70))] };
  expect(sanitizePayload(fragment)).toBe(fragment);
});

test("sanitizeInput makes no unsafe repair", () => {
  const items = [item.output("call_0"), item.call("call_1"), item.user()];
  expect(sanitizeInput(items)).toEqual(items);
});

test("probe gives the seven metrics", () => {
  const callId = "c".repeat(65);
  const items = [
    item.reasoning(longId()),
    item.message("msg_1"),
    item.message("msg_1"),
    item.call(callId),
    item.output(callId),
    item.output("x"),
  ];
  expect(probe(items)).toEqual({
    functionCalls: 1,
    functionOutputs: 2,
    callIdsOver64: 1,
    orphanOutputs: 1,
    duplicateIds: 1,
    idsOver64: 1,
    maxIdLen: 408,
  });
});

test("wrong options are refused", async () => {
  expect(() => sanitizeInput([], { target: "azure" })).toThrow(UsageError);
  await expect(scan(fixture("incident"), { skipRules: ["nothing"] })).rejects.toThrow(/unknown rule/);
  await expect(repair()).rejects.toThrow(/--all/);
});

test("importing the package prints nothing and loads no CLI package", () => {
  const hook = `export function resolve(name, context, next) {
    if (/^(commander|chalk|ora)$/.test(name)) throw new Error(name);
    return next(name, context);
  }`;
  const script = `(await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    const { scan } = await import("copilot-replay-repair");
    process.exitCode = (await scan("fixtures/incident")).totals.idsOver64;`;
  const result = spawnSync(process.execPath, ["--no-deprecation", "--input-type=module", "-e", script], {
    cwd: ROOT,
    encoding: "utf8",
  });
  expect(result).toMatchObject({ status: 53, stdout: "", stderr: "" });
});

test("the package's types compile without Node's", () => {
  const args = [
    "node_modules/typescript/bin/tsc",
    "--ignoreConfig",
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--types",
    "",
    "dist/index.d.ts",
  ];
  expect(spawnSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});
