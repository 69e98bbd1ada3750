import fs from "node:fs";
import { parse } from "node:path";
import { expect, test } from "vitest";
import { FAULTS, faultsBehind, parseRefusal } from "../src/protocols/refusal.ts";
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
  ["bad-tool-name", "recorded-refusal", "nothing"],
  ["plain-reasoning", "damaged-reasoning", "--fix"],
  ["damaged-file", "damaged-line", "--fix"],
  ["opaque", "unsafe-reasoning-id", "--fix"],
];

test("every fault has a fixture and a case here", () => {
  expect(CATALOGUE.map(([name]) => name)).toEqual(FAULTS.map(({ name }) => name));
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

const WRAPPERS = [
  (text) => text,
  (text) => `github-copilot API error (400): ${JSON.stringify({ message: text, code: "invalid_request_body" })}`,
  (text) => JSON.stringify({ error: JSON.stringify({ error: { message: text } }) }).replaceAll("'", "\\u0027"),
  (text) => `✗ Error:\n  ${text.replaceAll(" ", "\n  ").replaceAll("'", "’")}`,
];

test.each(FAULTS.filter(({ name }) => name !== "opaque"))(
  "the error text of $name is known however it is wrapped",
  (fault) => {
    for (const wrap of WRAPPERS) expect(faultsBehind(wrap(fault.errorText))).toEqual([fault]);
  },
);

test.each([
  ["input item does not belong to this connection", "foreign-connection"],
  ["string_above_max_length", "long-id"],
  ["stream closed before response.completed", "long-id"],
  ["invalid_id_prefix", "malformed-id"],
  ["Expected an ID that contains letters, numbers, underscores, or dashes", "malformed-id"],
  ['{"message":"","code":"invalid_request_body"}', "opaque"],
  ["400 invalid_request_body", "opaque"],
  ["provider rejected the request schema or tool payload", "opaque"],
  ["invalid_encrypted_content", "bad-ciphertext"],
  ["could not be decrypted or parsed", "bad-ciphertext"],
  ["item_id did not match the target item id", "bad-ciphertext"],
  ["Items are not persisted", "item-not-found"],
  ["No session or task matched", "damaged-file"],
])("explain knows %s", (text, name) => {
  expect(faultsBehind(text)[0].name).toBe(name);
});

test.each([
  "429 You exceeded your current quota",
  "401 Unauthorized: token expired",
  "fetch failed: ECONNRESET",
  "stream closed before response.completed",
  '{"message":"prompt token count exceeds the limit","code":"invalid_request_body"}',
  "Invalid 'input[3].output': string too long. Expected a string with maximum length 10485760",
])("%s is no replay refusal", (text) => {
  expect(parseRefusal(text)).toBeUndefined();
});
