// Finds the whole records in JSONL lines that do not parse.
import { parseRecord } from "../json/parse.ts";
import { endOfValue, isSpace, skipSpace, startOfContainer } from "../json/scanner.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import type { Line } from "./lines.ts";
import type { RecordRef } from "./record.ts";

export interface Span {
  start: number;
  end: number;
}

export interface Damage {
  /** `split` is one record over several lines, because a string in it holds raw newlines. */
  kind: "nuls" | "glued" | "split" | "torn";
  place: RecordRef;
  /** The whole records inside `place`. */
  records: Span[];
}

export interface Salvaged {
  ref: RecordRef;
  bytes: Buffer;
}

const MAX_SPLIT_LINES = 2000;
const MAX_REJOIN_TRIES = 64;

export function rejoined(bytes: Buffer): Buffer {
  return Buffer.from(bytes.toString("latin1").replace(/\r?\n/g, "\\n"), "latin1");
}

/** Takes a run of adjacent lines that hold no record. `neighbour` is the last good record, if any. */
export function* salvage(run: Line[], neighbour: JsonObject | undefined, damages: Damage[]): Generator<Salvaged> {
  let resumeAt = 0;
  for (const [index, line] of run.entries()) {
    const isBlank = skipSpace(line.bytes, 0) === line.bytes.length;
    if (index < resumeAt || isBlank || parseRecord(line.bytes) !== undefined) continue;
    const split = rejoin(run, index);
    if (split) {
      damages.push({ kind: "split", place: split.ref, records: [split.ref] });
      resumeAt = index + split.lineCount;
      yield split;
      continue;
    }
    const { spans, isTorn } = recordsIn(line.bytes, neighbour);
    const base = line.ref.start;
    const found = spans.map(({ start, end }) => ({
      ref: { ...line.ref, start: base + start, end: base + end, eolLength: 0 },
      bytes: line.bytes.subarray(start, end),
    }));
    const kind = isTorn ? "torn" : spans.length > 1 ? "glued" : "nuls";
    damages.push({ kind, place: line.ref, records: found.map(({ ref }) => ref) });
    yield* found;
  }
}

function rejoin(run: Line[], from: number): (Salvaged & { lineCount: number }) | undefined {
  const first = run[from];
  if (first?.bytes[skipSpace(first.bytes, 0)] !== 0x7b) return undefined;
  const parts = [first.bytes];
  let tries = 0;
  for (const line of run.slice(from + 1, from + MAX_SPLIT_LINES)) {
    // Inside a string that quote would be escaped, so this is another record.
    if (line.bytes[0] === 0x7b && line.bytes[1] === 0x22) break;
    parts.push(Buffer.from("\\n"), line.bytes);
    if (line.bytes[trimmedEnd(line.bytes, line.bytes.length) - 1] !== 0x7d) continue;
    const bytes = Buffer.concat(parts);
    const ref = { ...first.ref, end: line.ref.end, eolLength: line.ref.eolLength };
    if (isObject(parseRecord(bytes))) return { ref, bytes, lineCount: line.ref.line - first.ref.line + 1 };
    if (++tries === MAX_REJOIN_TRIES) break;
  }
  return undefined;
}

function trimmedEnd(bytes: Buffer, from: number): number {
  let end = from;
  while (end > 0 && (isSpace(bytes[end - 1]) || bytes[end - 1] === 0)) end -= 1;
  return end;
}

/** Peels whole records off the front of the line, then off its back. What is left between them is torn. */
function recordsIn(bytes: Buffer, neighbour: JsonObject | undefined): { spans: Span[]; isTorn: boolean } {
  const spans: Span[] = [];
  let front = 0;
  for (;;) {
    while (isSpace(bytes[front]) || bytes[front] === 0) front += 1;
    if (front >= bytes.length) return { spans, isTorn: false };
    const end = endOfValue(bytes, front);
    if (!isObject(parseRecord(bytes.subarray(front, end)))) break;
    spans.push({ start: front, end });
    front = end;
  }
  const fromBack: Span[] = [];
  for (let end = trimmedEnd(bytes, bytes.length); ; ) {
    const start = startOfContainer(bytes, end);
    const value = start > front ? parseRecord(bytes.subarray(start, end)) : undefined;
    const before = trimmedEnd(bytes, start);
    if (!isObject(value) || !standsAlone(value, bytes[before - 1], neighbour)) break;
    fromBack.push({ start, end });
    end = before;
  }
  return { spans: spans.concat(fromBack.reverse()), isTorn: true };
}

/** An object right after `:`, `,` or `[` may be a part of the torn record, unless it is shaped like a neighbour. */
function standsAlone(value: JsonObject, byteBefore: number | undefined, neighbour: JsonObject | undefined): boolean {
  const keys = Object.keys(value);
  if (!":,[".includes(String.fromCharCode(byteBefore ?? 0))) return keys.length > 0;
  return keys.filter((key) => neighbour && key in neighbour).length >= 3;
}
