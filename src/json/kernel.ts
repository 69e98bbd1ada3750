// Loads strings.wat, which documents each function.
import fs from "node:fs";
import { attempt } from "../common/errors.ts";

interface Functions {
  nextLongValue(at: number, end: number, least: number): number;
  foundEnd(): number;
  encodedEnd(at: number): number;
  bytesHolding(at: number, step: 16 | -16, count: number, room: number): number;
  writeDigest(from: number, to: number): void;
}

export interface Kernel extends Functions {
  /** The memory that the functions work on. */
  bytes: Buffer;
}

export const DIGEST_LENGTH = 32;

/** Node's types leave WebAssembly out. */
declare const WebAssembly: {
  Module: new (bytes: Buffer) => object;
  Instance: new (module: object) => { exports: Functions & { memory: { buffer: ArrayBuffer } } };
};

let kernel: Kernel | null | undefined;

function instantiate(): Kernel {
  // This path holds from src/json, dist/json and the bundles, which all lie two folders deep.
  const binary = fs.readFileSync(new URL("../../dist/json/strings.wasm", import.meta.url));
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(binary));
  return { ...exports, bytes: Buffer.from(exports.memory.buffer) };
}

/** Null where WebAssembly cannot run, as in a process whose address space is capped. */
export function loadKernel(): Kernel | null {
  if (kernel === undefined) kernel = attempt(instantiate) ?? null;
  return kernel;
}
