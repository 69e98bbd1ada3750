// What the first bytes of zstd data say about it.
import type { ByteSource } from "./source.ts";

export const MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);
export const CHECKSUM_FLAG = 0x04;
const LONGEST_HEADER = 18;

/** A frame that holds no data, such as the index that pzstd puts in front. */
const isSkippable = (head: Buffer): boolean => head.length >= 8 && head.readUInt32LE(0) >>> 4 === 0x184d2a5;

export function isZstd(head: Buffer): boolean {
  return head.subarray(0, MAGIC.length).equals(MAGIC) || isSkippable(head);
}

/** The header of the first frame that holds data. */
export function firstHeader(source: ByteSource): Buffer {
  let head = Buffer.alloc(0);
  let toSkip = 0;
  for (const chunk of source()) {
    head = Buffer.concat([head, chunk]);
    do {
      if (toSkip === 0 && isSkippable(head)) toSkip = 8 + head.readUInt32LE(4);
      [head, toSkip] = [head.subarray(toSkip), Math.max(0, toSkip - head.length)];
    } while (isSkippable(head));
    if (head.length >= LONGEST_HEADER) break;
  }
  return head;
}

export function windowSize(frame: Buffer): number {
  const [flags = 0, descriptor = 0] = frame.subarray(4, 6);
  const isSingleSegment = (flags & 0x20) !== 0;
  if (!isSingleSegment) return 2 ** (10 + (descriptor >> 3)) * (1 + (descriptor & 7) / 8);
  const sizeField = frame.subarray(5, 5 + 2 ** (flags >> 6));
  return sizeField.reduceRight((size, byte) => size * 256 + byte, 0);
}

export const hasChecksum = (source: ByteSource): boolean => ((firstHeader(source)[4] ?? 0) & CHECKSUM_FLAG) !== 0;
