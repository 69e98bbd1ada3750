// The lines of a paginated rollout are numbered. Codex numbers on from the last, and stops if it cannot.
import type { JsonObject } from "../../json/value.ts";
import type { RecordRef, StoreEdit } from "../../storage/record.ts";
import type { LoadFault } from "../session.ts";
import { SILENT_EVENT } from "./edits.ts";
import type { Head } from "./head.ts";
import { baseOf, isPaginated } from "./header.ts";
import { forkPoints } from "./offsets.ts";

export class Ordinals {
  readonly #head: Head;
  /** One past the highest so far. */
  #end: number;
  /** The lines at the end that have none. */
  readonly #unnumbered: RecordRef[] = [];
  #last: RecordRef;

  constructor(head: Head) {
    this.#head = head;
    this.#end = baseOf(head.header)?.ordinal || 0;
    this.#last = head.place;
  }

  take({ ordinal }: JsonObject, place: RecordRef): void {
    this.#last = place;
    if (typeof ordinal === "number") {
      this.#end = Math.max(this.#end, ordinal + 1);
      if (this.#unnumbered.length > 0) this.#unnumbered.length = 0;
    } else if ((ordinal ?? null) === null && isPaginated(this.#head.header)) this.#unnumbered.push(place);
  }

  /** For a line that is added at the end, after any mend. Unset where lines are not numbered. */
  get next(): number | undefined {
    const { header } = this.#head;
    const subagentStart = Number(header.subagent_history_start_ordinal) || 0;
    return isPaginated(header) ? Math.max(this.#end + this.#unnumbered.length, subagentStart) : undefined;
  }

  /** Numbering a line makes it longer, which would cut it in two for a fork that begins right after it. */
  #isForkedThere(): boolean {
    const offsets = new Set(forkPoints(this.#head.path).map(({ offset }) => offset));
    return this.#unnumbered.some(({ end, eolLength }) => offsets.has(end + eolLength));
  }

  fault(timestamp: string, isGlance: boolean): LoadFault | undefined {
    const { next = this.#end } = this;
    if (next === this.#end) return undefined;
    const at = { place: this.#last, pointer: "/ordinal" };
    const isCutShort = next > this.#end + this.#unnumbered.length;
    const message = isCutShort ? "it ends within the lines that a subagent inherits" : "the last line has no ordinal";
    if (isCutShort || isGlance || this.#isForkedThere()) {
      const values = [{ timestamp, ordinal: next - 1, ...SILENT_EVENT }];
      const edits: StoreEdit[] = [{ op: "appendLines", path: this.#head.path, values }];
      return {
        ...at,
        message,
        mend: { safety: "safe", action: "add an empty event with the ordinal that is due", edits },
      };
    }
    const edits = this.#unnumbered.map(
      (record, n): StoreEdit => ({
        record,
        edits: [{ op: "set", pointer: "/ordinal", value: this.#end + n }],
        mayResize: true,
      }),
    );
    return { ...at, message, mend: { safety: "safe", action: "number the lines at the end", edits } };
  }
}
