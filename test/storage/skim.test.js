// The skimmer against JSON.parse. FUZZ_RUNS and FUZZ_SEED make it a long run.
import fc from "fast-check";
import { expect, test } from "vitest";
import { skim } from "../../src/json/skim.ts";
import { parseJson } from "../../src/json/value.ts";

const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 800) };
const LONG = { timeout: process.env.FUZZ_RUNS ? 0 : undefined };

const skimmed = (value, indent) => skim(Buffer.from(JSON.stringify(value, null, indent)));
const PROSE = 'if (a) print("größe\\n");\n'.repeat(200);
const SEALED = "gAAAAb9+/_-".repeat(300);

const CUT_KEYS = ["text", "output", "encrypted_content", "thinkingSignature"];
const KEPT_KEYS = ["id", "arguments", "context", '\\"text'];
const VALID = [
  "\\\\",
  '\\"',
  "\\/",
  "\\b",
  "\\n",
  "\\u00eF",
  "\\ud83d\\ude00",
  "\\\\u",
  "é",
  "😀",
  "…",
  " ",
  "Ab9+",
  "x",
];
const NESTED = '{\\"id\\":\\"rs_1\\",\\"encrypted_content\\":\\"';

const repeated = fc.tuple(fc.constantFrom(...VALID), fc.oneof(fc.nat(3), fc.nat(150)));
const body = fc
  .array(repeated, { maxLength: 14, size: "max" })
  .map((runs) => runs.map(([piece, n]) => piece.repeat(n)));
const string = fc
  .tuple(fc.constantFrom("", "", SEALED.slice(0, 330), NESTED, NESTED + SEALED.slice(0, 700)), body)
  .map(([opening, runs]) => `"${opening}${runs.join("")}${opening.startsWith("{") ? '\\"}' : ""}"`);
const member = fc
  .tuple(fc.constantFrom(...CUT_KEYS, ...KEPT_KEYS), fc.constantFrom(":", ":", ": ", " : "), string)
  .map(([key, colon, value]) => `{"${key}"${colon}${value}}`);
const record = fc.array(fc.oneof({ weight: 5, arbitrary: member }, fc.constantFrom('[":",": "]', "1")), {
  maxLength: 4,
});
const damage = fc.tuple(
  fc.nat(),
  fc.oneof(fc.constantFrom(0x5c, 0x22, 0x09, 0x00, 0x75, 0x80, 0xe2), fc.nat(255)),
  fc.constantFrom("replace", "tear"),
);

function expectOnlyMiddleCut(cut, whole) {
  expect(cut.length).toBeGreaterThanOrEqual(264);
  expect([cut.slice(0, 200), cut.slice(-64)]).toEqual([whole.slice(0, 200), whole.slice(-64)]);
  const digests = [...cut.matchAll(/(?=[a-p]{32})/g)];
  const isAround = ({ index }) => whole.startsWith(cut.slice(0, index)) && whole.endsWith(cut.slice(index + 32));
  expect(digests.some(isAround)).toBe(true);
  expect(cut.trim() === "").toBe(whole.trim() === "");
  expect(cut.isWellFormed() || !whole.isWellFormed()).toBe(true);
}

/** Gives the number of strings that were cut. */
function compare(cut, whole, key) {
  if (typeof whole === "object" && whole !== null) {
    expect(Object.keys(cut)).toEqual(Object.keys(whole));
    return Object.keys(whole).reduce((sum, name) => sum + compare(cut[name], whole[name], name), 0);
  }
  if (cut === whole) return 0;
  expect(CUT_KEYS).toContain(key);
  expectOnlyMiddleCut(cut, whole);
  if (/encrypted|Signature/.test(key)) expect(cut.split("…").length).toBe(whole.split("…").length);
  if (whole.startsWith("{")) expect(parseJson(cut)?.id).toBe(parseJson(whole)?.id);
  return 1;
}

test("skimming accepts just what JSON.parse accepts, and leaves out only what it may", LONG, () => {
  const seen = { cut: 0, refused: 0 };
  const property = fc.property(record, fc.array(damage, { maxLength: 1 }), (members, damages) => {
    let bytes = Buffer.from(`[${members.join(",")}]`);
    for (const [pick, byte, kind] of damages) {
      if (kind === "tear") bytes = bytes.subarray(0, pick % bytes.length);
      else bytes[pick % bytes.length] = byte;
    }
    const [cut, whole] = [skim(bytes), parseJson(bytes.toString())];
    expect(cut === undefined).toBe(whole === undefined);
    if (whole === undefined) seen.refused += 1;
    else seen.cut += compare(cut, whole);
  });
  fc.assert(property, RUNS);
  expect(Math.min(seen.cut, seen.refused)).toBeGreaterThan(RUNS.numRuns / 20);
});

test("every byte after a backslash, at every place in a block, is judged as JSON.parse judges it", () => {
  const wrong = [];
  for (let byte = 0; byte < 256; byte += 1) {
    for (let shift = 0; shift < 16; shift += 1) {
      for (const before of ["", "\\", "\\\\", "\\u00e"]) {
        const text = `{"text":"${"x".repeat(400 + shift)}${before}${String.fromCharCode(byte)}${"x".repeat(200)}"}`;
        const bytes = Buffer.from(text, "latin1");
        if ((skim(bytes) === undefined) !== (parseJson(bytes.toString()) === undefined)) wrong.push([before, byte]);
      }
    }
  }
  expect(wrong).toEqual([]);
});

test.each([0, 2])("each long text of a record is cut, with an indent of %i", (indent) => {
  const { a, b } = skimmed({ a: [{ text: PROSE }], b: { content: PROSE, encrypted_content: SEALED } }, indent);
  for (const cut of [a[0].text, b.content, b.encrypted_content]) expect(cut.length).toBeLessThan(400);
});

test("IDs, arguments, errors, images and JSON held in text are never cut", () => {
  const keys =
    "id call_id callId toolCallId itemId textSignature reasoningOpaque arguments message errorMessage data url";
  const value = Object.fromEntries(keys.split(" ").map((key) => [key, SEALED]));
  value.output = JSON.stringify({ output: PROSE });
  value.text = " \n\u00a0\u000b".repeat(500);
  expect(skimmed(value)).toEqual(value);
});

test("a signature keeps all but the middle of its ciphertext, which is cut as it is outside one", () => {
  const item = { id: SEALED, encrypted_content: SEALED, summary: [{ text: PROSE }] };
  const { thinkingSignature, encrypted_content } = skimmed({ ...item, thinkingSignature: JSON.stringify(item) });
  expect(encrypted_content).toHaveLength(296);
  expect(JSON.parse(thinkingSignature)).toEqual({ ...item, encrypted_content });
});

test.each(["…", "***", "[REDACTED]"])("%s in the middle of ciphertext stays", (mask) => {
  expect(skimmed({ encrypted_content: SEALED + mask + SEALED }).encrypted_content).toContain(mask);
});

test("texts that differ only in the middle still differ, and equal ones stay equal wherever they stand", () => {
  const plain = "x".repeat(1000);
  const texts = Array.from(plain, (_, at) => `${plain.slice(0, at)}y${plain.slice(at + 1)}`);
  const all = [...texts, plain, `${plain}x`];
  expect(new Set(all.map((text) => skimmed({ text }).text)).size).toBe(all.length);
  expect(skimmed({ before: "abc", output: PROSE, after: 1 }).output).toBe(skimmed({ text: PROSE }).text);
});

test("a record of 500 kB is cut, and a longer one is not", () => {
  const text = "x".repeat(500_000 - '{"text":""}'.length);
  expect(skimmed({ text }).text.length).toBeLessThan(400);
  expect(skimmed({ text: `${text}x` }).text).toHaveLength(text.length + 1);
});
