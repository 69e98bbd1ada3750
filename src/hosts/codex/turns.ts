// Codex records a prompt and all the work on it as one task. The requests within it are told from the items.
import type { RecordedError, Turn } from "../../model/turn.ts";
import { type CodexItem, type CodexSource, startsTurn } from "./item.ts";

export type Stamped = Pick<CodexSource, "record" | "stamp">;

export class TurnLog {
  readonly turns: Turn[] = [];
  provider: string | undefined;
  /** The last task ended with neither an answer nor an error, as any failure does in versions that store none. */
  endedInSilence = false;
  /** The request whose answer is coming in. */
  #open: Turn | undefined;
  /** The last prompt or output that no request has yet followed. */
  #waiting: CodexItem | undefined;
  #hasFailed = false;

  #add(outcome: Turn["outcome"], { record: place, stamp }: Stamped, inputEnd: number, error?: RecordedError): Turn {
    const turn: Turn = { outcome, error, protocol: "responses", provider: this.provider, inputEnd, place, stamp };
    this.turns.push(turn);
    this.#waiting = undefined;
    this.endedInSilence = false;
    return turn;
  }

  take(item: CodexItem): void {
    if (!item.isModelOutput) {
      if (this.#open && item.kind === "output") this.#open.outcome = "answered";
      this.#open = undefined;
      if (startsTurn(item) || item.kind === "output") [this.#waiting, this.#hasFailed] = [item, false];
      return;
    }
    this.#open ??= this.#add("interrupted", item.source, item.index);
    // An answer's last item is the one that outlasts a strip.
    this.#open.stamp = item.source.stamp;
    this.#open.place = item.source.record;
    this.#open.outcome = item.kind === "text" ? "answered" : "interrupted";
  }

  startTask(): void {
    this.#open = undefined;
    this.#hasFailed = false;
  }

  /** Some versions record an error twice: as an event of its own, and at the end of the task. */
  fail(error: RecordedError, at: Stamped, inputEnd: number): void {
    if (this.#open) Object.assign(this.#open, { outcome: "interrupted", error });
    else if (!this.#hasFailed) this.#add("error", at, inputEnd, error);
    this.#open = undefined;
    this.#hasFailed = true;
  }

  endTask(how: "completed" | "stopped", inputEnd: number): void {
    if (this.#open && how === "completed") this.#open.outcome = "answered";
    this.#open = undefined;
    if (!this.#waiting) return;
    this.#add("unanswered", this.#waiting.source, inputEnd);
    this.endedInSilence = how === "completed";
  }

  /** The endpoint took the history in order to compact it. */
  compact(at: Stamped): void {
    const waiting = this.#waiting;
    if (!this.#open) this.#add("answered", at, 0);
    for (let n = this.turns.length - 1; this.turns[n]?.inputEnd !== undefined; n -= 1)
      (this.turns[n] as Turn).inputEnd = undefined;
    [this.#open, this.#waiting] = [undefined, waiting];
  }

  /** Forgets the requests that held the item with this index. */
  cutBack(index: number): void {
    while ((this.turns.at(-1)?.inputEnd ?? -1) > index) this.turns.pop();
    [this.#open, this.#waiting, this.endedInSilence] = [undefined, undefined, false];
  }

  /** A parent's refusal is reported with the parent: its fork has not been tried yet. */
  handOver(inputEnd: number): void {
    this.endTask("stopped", inputEnd);
    for (let n = this.turns.length - 1; n >= 0 && this.turns[n]?.outcome !== "answered"; n -= 1) {
      const turn = this.turns[n] as Turn;
      turn.error = undefined;
      if (turn.outcome === "error") turn.outcome = "unanswered";
    }
    this.endedInSilence = false;
  }
}
