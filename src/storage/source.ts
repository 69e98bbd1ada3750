import fs from "node:fs";
import { StoreError } from "../common/errors.ts";
import { MIB, refuseOversized } from "../common/limits.ts";

/** Bytes that can be read more than once. A chunk is valid only until the next one is asked for. */
export type ByteSource = () => Iterable<Buffer>;

const SMALL_FILE = MIB / 4;

/** Changes whenever the file is written, replaced, or has its mode or links changed. */
export function fingerprintOf(stats: fs.BigIntStats): string {
  return `${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}`;
}

export const NO_FILE = "none";

export function fingerprintAt(path: string): string {
  const stats = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? fingerprintOf(stats) : NO_FILE;
}

export function statFile(path: string): fs.BigIntStats {
  const stats = fs.statSync(path, { bigint: true });
  if (!stats.isFile()) throw new StoreError("not a regular file; to read a pipe, pass - and use standard input");
  return stats;
}

/** A range of a file. The end is fixed, so that every pass sees the same bytes while a host appends. */
export function fileSource(path: string, end: number, start = 0): ByteSource {
  function* chunks(): Generator<Buffer> {
    const file = fs.openSync(path, "r");
    try {
      const buffer = Buffer.allocUnsafe(Math.min(end - start, SMALL_FILE));
      for (let at = start; at < end; ) {
        const length = fs.readSync(file, buffer, 0, Math.min(buffer.length, end - at), at);
        if (length === 0) throw new StoreError("the file shrank while it was being read");
        at += length;
        yield buffer.subarray(0, length);
      }
    } finally {
      fs.closeSync(file);
    }
  }
  if (end - start > SMALL_FILE) return chunks;
  let whole: Buffer[] | undefined;
  return () => (whole ??= [readAll(chunks, "the file")]);
}

export function wholeFile(path: string): ByteSource {
  return fileSource(path, Number(statFile(path).size));
}

export function readAll(source: ByteSource, what: string): Buffer {
  const chunks: Buffer[] = [];
  let size = 0;
  for (const chunk of source()) {
    size += chunk.length;
    refuseOversized(size, what);
    chunks.push(Buffer.from(chunk));
  }
  return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
}

export function firstBytes(source: ByteSource, count: number): Buffer {
  for (const chunk of source()) return Buffer.from(chunk.subarray(0, count));
  return Buffer.alloc(0);
}
