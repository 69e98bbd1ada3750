import fs from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";
import { rulesPage } from "../scripts/rules-page.js";
import { ALL_RULES } from "../src/rules/index.ts";
import { filesIn, ROOT, readJson } from "./support/workspace.js";

const SRC = join(ROOT, "src");
const layerOf = (path) => relative(SRC, path).split(sep)[0];
const sources = filesIn(SRC)
  .filter((path) => /\.c?ts$/.test(path))
  .map((path) => {
    const text = fs.readFileSync(path, "utf8");
    const imports = [...text.matchAll(/(?:from |import\(|require\(|\)\()"([^"]+)"/g)].map(([, name]) =>
      name.startsWith(".") ? layerOf(join(dirname(path), name)) : name,
    );
    return { path: relative(SRC, path), layer: layerOf(path), text, imports };
  });

/** What each layer may import besides itself. */
const ALLOWED = {
  replay: ["node:crypto"],
  rules: ["replay"],
  storage: ["node", "env-paths", "fzstd", "@bokuweb/zstd-wasm", "libsql"],
  hosts: ["node", "replay", "storage"],
  engine: ["node", "replay", "rules", "storage", "hosts", "fast-glob", "picomatch"],
  report: ["node:path", "replay", "rules", "engine"],
  cli: ["node", "replay", "rules", "storage", "engine", "report", "commander", "chalk", "ora"],
  "index.ts": ["replay", "rules", "engine"],
};

test("imports flow one way", () => {
  const isAllowed = (layer, name) =>
    name === layer || ALLOWED[layer].includes(name) || (name.startsWith("node:") && ALLOWED[layer].includes("node"));
  expect(new Set(sources.map(({ layer }) => layer))).toEqual(new Set(Object.keys(ALLOWED)));
  expect(
    sources.flatMap(({ path, layer, imports }) =>
      imports.filter((name) => !isAllowed(layer, name)).map((name) => `${path} imports ${name}`),
    ),
  ).toEqual([]);
});

test("nothing can reach the network or start a process", () => {
  const reaches = ({ text, imports }) =>
    /\bfetch\(/.test(text) || imports.some((name) => /^node:(https?2?|net|tls|dns|dgram|child_process)/.test(name));
  expect(sources.filter(reaches).map(({ path }) => path)).toEqual([]);
});

test("only the hosts name a host, and no host names a rule", () => {
  const naming = (layers, pattern) =>
    sources.filter(({ layer, text }) => layers.includes(layer) && pattern.test(text)).map(({ path }) => path);
  expect(
    naming(
      ["replay", "rules", "storage", "engine"],
      /\bpi\b|openclaw|codex(?!\|)|opencode|copilot[ -]cli|agents[ -]sdk/i,
    ),
  ).toEqual([]);
  expect(naming(["hosts", "storage"], new RegExp(ALL_RULES.map(({ name }) => name).join("|")))).toEqual([]);
});

test("the rules page and the schema list the rules as they are now", () => {
  expect(fs.readFileSync(join(ROOT, "docs/rules.md"), "utf8"), "run npm run docs").toBe(rulesPage());
  expect(readJson(join(ROOT, "schema/report.schema.json")).definitions.rule.enum).toEqual(
    ALL_RULES.map(({ name }) => name),
  );
});
