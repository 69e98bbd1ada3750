// Most of a session is text that no rule reads. This parses a record without building that text, yet checks all of it.
import fs from "node:fs";
import { createRequire } from "node:module";
import { attempt } from "../common/errors.ts";
import { MAX_NESTING } from "../common/limits.ts";
import { parseRecord } from "./parse.ts";
import { parseJson } from "./value.ts";

interface Kernel {
  bytes: Buffer;
  stringEnd(start: number): number;
  plainEnd(start: number): number;
}

/** Node's types leave WebAssembly out. */
declare const WebAssembly: {
  Module: new (bytes: Buffer) => object;
  Instance: new (module: object) => { exports: Omit<Kernel, "bytes"> & { memory: { buffer: ArrayBuffer } } };
};

/** Below this, finding the text costs more than parsing it. */
const WORTH_SKIPPING = 512;
const SEARCHED = 1024;
/** How much of each end of an opaque value stays. */
const KEPT_ENDS = 64;

let kernel: Kernel | null | undefined;

function loadKernel(): Kernel {
  const binary = fs.readFileSync(createRequire(import.meta.url).resolve("#string-end"));
  const { memory, stringEnd, plainEnd } = new WebAssembly.Instance(new WebAssembly.Module(binary)).exports;
  return { bytes: Buffer.from(memory.buffer), stringEnd, plainEnd };
}

/** The offset after `opening`, if it stands in `head`, the start of a record, and much of the record follows it. */
function after(opening: Buffer, head: Buffer, recordLength: number): number | undefined {
  const found = head.indexOf(opening);
  return found !== -1 && recordLength - found >= WORTH_SKIPPING ? found + opening.length : undefined;
}

/**
 * Gives a parser that accepts just what `parseRecord` does, but may leave two things out:
 * the string under `textKey`, and the middle of a run of plain ASCII under `opaqueKey` in JSON held in a string.
 * In valid JSON either key's bytes always lead into a string, so cutting valid characters there changes no verdict.
 */
export function skimmerOf(textKey: string, opaqueKey: string): (bytes: Buffer) => unknown {
  const textOpening = Buffer.from(`"${textKey}":"`);
  const opaqueOpening = Buffer.from(`\\"${opaqueKey}\\":\\"`);
  return (bytes) => {
    // A longer record needs its nesting checked.
    if (bytes.length < WORTH_SKIPPING || bytes.length > MAX_NESTING) return parseRecord(bytes);
    const head = bytes.subarray(0, SEARCHED);
    const text = after(textOpening, head, bytes.length);
    const start = text ?? after(opaqueOpening, head, bytes.length);
    // A process whose address space is capped cannot run WebAssembly.
    if (start !== undefined && kernel === undefined) kernel = attempt(loadKernel) ?? null;
    if (start === undefined || !kernel) return parseRecord(bytes);

    kernel.bytes.set(bytes);
    kernel.bytes[bytes.length] = 0;
    const [from, to] = text
      ? [start, kernel.stringEnd(start)]
      : [start + KEPT_ENDS, kernel.plainEnd(start) - KEPT_ENDS];
    if (to <= from) return parseRecord(bytes);
    kernel.bytes.copyWithin(from, to, bytes.length);
    return parseJson(kernel.bytes.toString("utf8", 0, bytes.length - (to - from)));
  };
}
