import { StoreError } from "../common/errors.ts";
import type { Span } from "./salvage.ts";
import type { ByteSource } from "./source.ts";

export interface Splice extends Span {
  /** Called when the stream reaches the span, so that only one record is in memory at a time. */
  rewrite(old: Buffer): Buffer;
}

/** The source with each span rewritten and every other byte copied. Spans must not overlap. */
export function spliced(source: ByteSource, splices: readonly Splice[]): ByteSource {
  const ordered = splices.toSorted((a, b) => a.start - b.start || a.end - b.end);
  return function* () {
    let next = 0;
    let offset = 0;
    let held: Buffer[] = [];
    for (const chunk of source()) {
      const out: Buffer[] = [];
      let from = 0;
      for (let splice = ordered[next]; splice && splice.start <= offset + chunk.length; splice = ordered[next]) {
        if (splice.start < (ordered[next - 1]?.end ?? 0)) throw new StoreError("two edits overlap");
        const start = Math.max(splice.start - offset, from);
        const end = Math.min(splice.end - offset, chunk.length);
        out.push(chunk.subarray(from, start));
        held.push(Buffer.from(chunk.subarray(start, end)));
        from = end;
        if (splice.end > offset + chunk.length) break;
        out.push(splice.rewrite(Buffer.concat(held)));
        held = [];
        next += 1;
      }
      yield from === 0 && out.length === 0 ? chunk : Buffer.concat([...out, chunk.subarray(from)]);
      offset += chunk.length;
    }
    if (next < ordered.length) throw new StoreError("the file shrank while it was being read");
  };
}
