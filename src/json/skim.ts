// Most of a session is text that no rule reads. This parses a record without building that text, yet checks all of it.
import { MAX_NESTING } from "../common/limits.ts";
import { DIGEST_LENGTH, type Kernel, loadKernel } from "./kernel.ts";
import { parseRecord } from "./parse.ts";
import { BACKSLASH, QUOTE } from "./scanner.ts";
import { parseJson } from "./value.ts";

const PROSE = `text content output thinking preview diff stdout stderr aggregated_output formatted_output
  detailedContent transformedContent textResultForLlm sessionLog reasoningText`;
const CIPHERTEXT = "encrypted_content encryptedContent reasoningEncryptedContent thinkingSignature";
const NESTED_CIPHERTEXT = Buffer.from('\\"encrypted_content\\":\\"');

/** Below this many bytes, cutting a string costs more than parsing it. */
const WORTH_CUTTING = 512;
const KEPT_START = 200;
const KEPT_END = 64;
const LONGEST_ESCAPE = 6;

/** The bytes to leave out of the string whose content runs from `start` to `end`. */
type Middle = (kernel: Kernel, start: number, end: number) => [from: number, to: number] | undefined;

const opensJson = (byte: number | undefined): boolean => byte === 0x7b || byte === 0x5b;

/** True if `at` is neither within a UTF-8 character nor within or just after an escape, which may be half a pair. */
function isBetweenCharacters(bytes: Buffer, at: number): boolean {
  for (let back = 1; back <= LONGEST_ESCAPE; back += 1) if (bytes[at - back] === BACKSLASH) return false;
  return ((bytes[at] ?? 0) & 0xc0) !== 0x80;
}

function hasVisibleAscii(bytes: Buffer, from: number, to: number): boolean {
  for (let at = from; at < to; at += 1) {
    const byte = bytes[at] ?? 0;
    if (byte === BACKSLASH) at += bytes[at + 1] === 0x75 ? LONGEST_ESCAPE - 1 : 1;
    else if (byte > 0x20 && byte < 0x7f) return true;
  }
  return false;
}

const middleOfProse: Middle = ({ bytes, bytesHolding }, start, end) => {
  if (opensJson(bytes[start])) return undefined;
  let from = start + bytesHolding(start, 16, KEPT_START, end - start);
  // Counting backwards may end within an escape, and take its digits for characters.
  let to = end - bytesHolding(end - 16, -16, KEPT_END + LONGEST_ESCAPE, end - from - 16);
  while (from < to && !isBetweenCharacters(bytes, from)) from += 1;
  while (from < to && !isBetweenCharacters(bytes, to)) to -= 1;
  // The digest would make a blank string look like text.
  return from < to && hasVisibleAscii(bytes, start, from) ? [from, to] : undefined;
};

/** Only within the first run of encoded characters, so that the marks that redaction leaves all stay. */
const middleOfCiphertext: Middle = ({ bytes, encodedEnd }, start, end) => {
  let run = start;
  if (opensJson(bytes[start])) {
    const found = bytes.subarray(start, end).indexOf(NESTED_CIPHERTEXT);
    if (found === -1) return undefined;
    run += found + NESTED_CIPHERTEXT.length;
  }
  return [run + KEPT_START, encodedEnd(run) - KEPT_END];
};

const keysOf = (names: string, middle: Middle): { quoted: Buffer; middle: Middle }[] =>
  names.split(/\s+/).map((name) => ({ quoted: Buffer.from(`"${name}"`), middle }));
const KEYS = [...keysOf(PROSE, middleOfProse), ...keysOf(CIPHERTEXT, middleOfCiphertext)];

/** How to cut the string that begins at `start`, by its key. Compares in place: a string for each key costs more. */
function middleFor(bytes: Buffer, start: number): Middle | undefined {
  const keyEnd = bytes[start - 3] === QUOTE ? start - 2 : start - 3;
  for (const { quoted, middle } of KEYS) {
    const keyStart = keyEnd - quoted.length;
    let matched = 0;
    while (matched < quoted.length && bytes[keyStart + matched] === quoted[matched]) matched += 1;
    if (matched === quoted.length && bytes[keyStart - 1] !== BACKSLASH) return middle;
  }
  return undefined;
}

/**
 * Accepts just what `parseRecord` does and gives the same value, except that a long string directly under a key in
 * PROSE or CIPHERTEXT may have its middle replaced by a digest, so that strings that differ still do. Its first 200
 * and last 64 characters stay, and so does whether it is blank. One that opens with `{` or `[` may hold JSON, and
 * loses only the middle of the ciphertext in it. A record over 500 kB is not cut, so a length near a limit is exact.
 *
 * In valid JSON such a key's bytes always lead into a string, so cutting valid characters there changes no verdict.
 */
export function skim(record: Buffer): unknown {
  // A longer record needs its nesting checked too.
  const kernel = record.length > WORTH_CUTTING && record.length <= MAX_NESTING && loadKernel();
  if (!kernel) return parseRecord(record);
  const { bytes } = kernel;
  bytes.set(record);
  bytes[record.length] = 0;

  // What is kept closes up in place: `length` bytes are settled, and the bytes from `pending` on have yet to follow.
  let length = 0;
  let pending = 0;
  for (let end = 0; ; ) {
    const start = kernel.nextLongValue(end, record.length, WORTH_CUTTING);
    if (start === -1) break;
    end = kernel.foundEnd();
    const middle = middleFor(bytes, start)?.(kernel, start, end);
    if (!middle || middle[1] - middle[0] <= DIGEST_LENGTH) continue;
    const [from, to] = middle;
    kernel.writeDigest(from, to);
    if (pending > 0) bytes.copyWithin(length, pending, from + DIGEST_LENGTH);
    length += from + DIGEST_LENGTH - pending;
    pending = to;
  }
  if (pending > 0) bytes.copyWithin(length, pending, record.length);
  return parseJson(bytes.toString("utf8", 0, length + record.length - pending));
}
