// Each text format, saved again as people, editors and Windows do.
import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { workspace } from "./support/workspace.js";

const reversedKeys = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
const eachRecord = (write) => (text, isJsonl) =>
  (isJsonl ? text.trim().split("\n") : [text]).map((record) => `${write(JSON.parse(record), isJsonl)}\n`).join("");

const FORMS = {
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  BOM: (text) => `\ufeff${text}`,
  "blank lines": (text) => `\n${text.replaceAll("\n", "\n \t\n\n")}`,
  "no final newline": (text) => text.trimEnd(),
  "other key order": eachRecord((value) => JSON.stringify(value, reversedKeys)),
  "other spacing": eachRecord(
    (value, isJsonl) => `  ${JSON.stringify(value, null, "\t").replaceAll("\n", isJsonl ? " " : "\n")} `,
  ),
  escapes: (text) => text.replaceAll("/", "\\/").replaceAll('"id"', '"\\u0069d"').replaceAll("call_", "c\\u0061ll_"),
};

/** The real hosts do not load these, so there is one more finding, and its repair takes the form away. */
const UNLOADABLE = { "pi-1.10.0": "BOM", "codex-0.177.3": "BOM", "oh-my-pi-18.2.3": "blank lines" };

const outcome = ({ sessions, failed }) => ({
  failed,
  sessions: sessions.map(({ format, status, metrics, metricsAfter, findings }) => ({
    format,
    status,
    metrics,
    metricsAfter,
    findings: findings.map(({ rule, pointer }) => rule + pointer),
  })),
});

const valuesIn = (text, isJsonl) =>
  (isJsonl ? text.trim().split("\n") : [text.trim()]).filter((line) => line.trim()).map((line) => JSON.parse(line));

describe.each([
  "pi-1.10.0/long-call-id",
  "oh-my-pi-18.2.3/long-call-id",
  "codex-0.177.3/compacted",
  "copilot-cli-1.0.102/long-call-id",
  "opencode-1.1.65/long-call-id",
  "opencode-1.1.65/export-long-ids",
  "openai-7.79.0/long-call-id",
  "openai-agents-0.20.0/long-call-id",
])("%s", (name) => {
  async function repaired(form, keepsLooks = true) {
    const space = workspace();
    const files = space.copy(`recordings/${name}`).filter((path) => /\.jsonl?$/.test(path));
    const read = (path) => fs.readFileSync(path, "utf8");
    for (const path of files) space.write(path.slice(space.store.length), form(read(path), path.endsWith("l")));
    const looks = () =>
      files.map(read).map((text) => [text.startsWith("\ufeff"), /(?<!\r)\n/.test(text), text.endsWith("\n")]);
    const before = looks();
    const report = outcome(await space.fix());
    if (keepsLooks) expect(looks()).toEqual(before);
    return { report, values: files.map((path) => valuesIn(read(path), path.endsWith("l"))) };
  }

  test.each(Object.entries(FORMS))("with %s gives the same report and the same repair", async (formName, form) => {
    const plain = await repaired((text) => text);
    expect(plain.report.sessions[0].status).toBe("repaired");
    const loads = UNLOADABLE[name.split("/")[0]] !== formName;
    if (!loads) plain.report.sessions[0].findings.push("unloadable-record");
    expect(await repaired(form, loads)).toEqual(plain);
  });
});
