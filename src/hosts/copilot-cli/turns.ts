// What became of each request. The host writes an answer or an error for it, or else nothing.
import { type JsonObject, textOf } from "../../json/value.ts";
import type { ProtocolName } from "../../model/item.ts";
import type { RecordedError, Turn } from "../../model/turn.ts";
import { statusIn } from "../../protocols/error-text.ts";
import type { JsonRecord } from "../../storage/jsonl.ts";

const PROVIDER = "github-copilot";
/** The `errorType`s under which the host files what an endpoint said of a request itself. */
const OF_THE_REQUEST = new Set<unknown>(["query", "model_call", "context_limit", ""]);
const TURNED_DOWN = new Set<unknown>([400, 413, 422]);

function errorOf(data: JsonObject, earlier: RecordedError | undefined): RecordedError {
  const message = textOf(data.message) ?? "";
  // Early versions write each try's error, and then one that says only that they gave up.
  const gaveUp = /retried \d+ times/.test(message);
  const text = gaveUp && earlier ? `${message} ${earlier.text}` : message;
  const stored = typeof data.statusCode === "number" ? data.statusCode : undefined;
  const status = stored ?? (gaveUp ? earlier?.status : undefined) ?? statusIn(message.replace(/^"/, ""));
  return { text, status, isElsewhere: !TURNED_DOWN.has(status) && (gaveUp || !OF_THE_REQUEST.has(data.errorType)) };
}

export class Turns {
  readonly #turns: Turn[] = [];
  /** The event after which a request was due, as long as nothing has come of it. */
  #due: JsonRecord | undefined;

  expect(event: JsonRecord | undefined): void {
    this.#due = event;
  }

  answer(event: JsonRecord, protocol: ProtocolName, inputEnd: number): void {
    this.#add(event, { outcome: "answered", protocol, inputEnd });
  }

  error(event: JsonRecord, data: JsonObject, protocol: ProtocolName, inputEnd: number): void {
    // The same event reports trouble between requests, such as an MCP server that did not start.
    if (!this.#due && !OF_THE_REQUEST.has(data.errorType)) return;
    const error = errorOf(data, this.#due ? undefined : this.#turns.at(-1)?.error);
    this.#add(event, { outcome: "error", error, protocol, inputEnd });
  }

  /** A cut before the event that ends a compaction would undo it, so no earlier turn is a place to cut. */
  forgetInputs(): void {
    for (let at = this.#turns.length - 1; this.#turns[at]?.inputEnd !== undefined; at -= 1)
      (this.#turns[at] as Turn).inputEnd = undefined;
  }

  end(protocol: ProtocolName, inputEnd: number): Turn[] {
    if (this.#due) this.#add(this.#due, { outcome: "unanswered", protocol, inputEnd }, "after ");
    return this.#turns;
  }

  #add({ ref, value }: JsonRecord, fate: Omit<Turn, "provider" | "place" | "stamp">, prefix = ""): void {
    const { outcome, error, protocol, inputEnd } = fate;
    this.#turns.push({
      outcome,
      error,
      protocol,
      inputEnd,
      provider: PROVIDER,
      place: ref,
      stamp: `${prefix}${value.id}`,
    });
    this.#due = undefined;
  }
}
