// What Codex's loader makes of the lines after the header.
import { isUtf8 } from "node:buffer";
import { fieldsOf, type JsonObject, parseJson } from "../../json/value.ts";
import type { RecordRef, StoreEdit } from "../../storage/record.ts";
import type { ReadMode } from "../read-mode.ts";
import type { LoadFault } from "../session.ts";
import { SILENT_EVENT } from "./edits.ts";
import type { Head } from "./head.ts";
import { baseOf, isPaginated } from "./header.ts";
import { badMemberOf } from "./item.ts";
import { databaseOf, forkPoints } from "./offsets.ts";

/** The member over which Codex skips a line that holds an item. */
export function skipReason(line: JsonObject): string | undefined {
  if (line.type !== "response_item") return undefined;
  return typeof line.timestamp === "string" ? badMemberOf(fieldsOf(line.payload)) : "timestamp";
}

export class LineChecks {
  readonly faults: LoadFault[] = [];
  /** A line that does not parse stops the loading, because it is not even text. */
  failsOnDamage = false;
  /** The latest time on any line. */
  timestamp = "";
  #nextOrdinal: number;
  /** The lines at the end that have no ordinal. */
  #unnumbered: RecordRef[] = [];
  /** The line just parsed with `?` for its stray bytes, if it has any. */
  #cleaned: unknown;
  readonly #head: Head;
  readonly #mode: ReadMode;

  constructor(head: Head, mode: ReadMode) {
    this.#head = head;
    this.#mode = mode;
    this.#nextOrdinal = baseOf(head.header)?.ordinal || 0;
  }

  /** With its database, Codex reads a paginated thread line by line, and skips those that are not UTF-8. */
  #needsUtf8(): boolean {
    return !isPaginated(this.#head.header) || !databaseOf(this.#head.path, "state");
  }

  readonly parse = (bytes: Buffer): unknown => {
    const value = this.#mode.parse(bytes);
    const isText = !this.#head.isStrict || isUtf8(bytes);
    this.#cleaned = isText ? undefined : parseJson(bytes.toString().replaceAll("\ufffd", "?"));
    if (!isText && value === undefined) this.failsOnDamage ||= this.#needsUtf8();
    return value;
  };

  /** Takes each line as it is parsed. */
  check(line: JsonObject, place: RecordRef): void {
    if (typeof line.timestamp === "string" && line.timestamp > this.timestamp) this.timestamp = line.timestamp;
    if (typeof line.ordinal !== "number") this.#unnumbered.push(place);
    else {
      this.#nextOrdinal = Math.max(this.#nextOrdinal, line.ordinal + 1);
      this.#unnumbered.length = 0;
    }
    if (this.#cleaned === undefined) return;
    const edits = [{ record: place, replaceWith: this.#cleaned }];
    this.faults.push({
      place,
      pointer: "",
      message: "the line holds bytes that are not UTF-8",
      severity: place.start === this.#head.place.start || this.#needsUtf8() ? "error" : "warning",
      mend: { safety: "unsafe", action: "put a question mark for each such byte", edits },
    });
  }

  noteSkipped(place: RecordRef, member: string): void {
    const message = `Codex leaves this item out, as it has no valid ${member}`;
    this.faults.push({ place, pointer: "/payload", message, severity: "warning" });
  }

  /** For a line that is added at the end, after any mend. Unset where lines have no ordinals. */
  get nextOrdinal(): number | undefined {
    const isNumbered = isPaginated(this.#head.header) || this.#unnumbered.length === 0;
    return isNumbered ? this.#nextOrdinal + this.#unnumbered.length : undefined;
  }

  /** Codex numbers on from the last line, and stops if that has no ordinal. */
  ordinalFault(): LoadFault | undefined {
    const [first, last] = [this.#unnumbered[0], this.#unnumbered.at(-1)];
    if (!first || !last || !isPaginated(this.#head.header)) return undefined;
    const { path } = last;
    const isForkedThere =
      !this.#mode.isGlance &&
      forkPoints(path).some(({ offset }) => this.#unnumbered.some(({ end, eolLength }) => end + eolLength === offset));
    const numbered = this.#unnumbered.map(
      (record, n): StoreEdit => ({
        record,
        edits: [{ op: "set", pointer: "/ordinal", value: this.#nextOrdinal + n }],
        mayResize: true,
      }),
    );
    const closing = { timestamp: this.timestamp, ordinal: this.#nextOrdinal + numbered.length - 1, ...SILENT_EVENT };
    return {
      place: last,
      pointer: "/ordinal",
      message: "the last line has no ordinal",
      mend: isForkedThere
        ? {
            safety: "safe",
            action: "add an empty event that has one",
            edits: [{ op: "appendLines", path, values: [closing] }],
          }
        : { safety: "safe", action: "number the lines at the end", edits: numbered },
    };
  }
}
