// Made-up content from a fixed seed.
import { createHash } from "node:crypto";

let counter = 0;
export const noise = (length) => createHash("shake256", { outputLength: length }).update(String(counter++)).digest();
let seed = 1;
export function randomBelow(limit) {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}

// Tool output is source code: short lines, quotes and backslashes to escape, and now and then a non-ASCII word.
const TOKENS = [
  "let",
  "yield",
  "total",
  "rows.filter(row)",
  '"path"',
  "=>",
  "{",
  "}",
  "for",
  "(cause)",
  "async",
  "dir\\file",
  "answer",
  "17",
  "//",
  "todo",
  "export",
  "with",
];
const CODE = Array.from({ length: 20_000 }, () => {
  const words = Array.from({ length: 2 + randomBelow(9) }, () => TOKENS[randomBelow(TOKENS.length)]);
  return "  ".repeat(randomBelow(4)) + words.join(" ") + (randomBelow(150) === 0 ? " → naïve 文字" : "");
});

export function code(lineCount) {
  const start = randomBelow(CODE.length - lineCount);
  return CODE.slice(start, start + lineCount).join("\n");
}
