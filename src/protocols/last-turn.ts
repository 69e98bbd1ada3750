import type { OutsideCause } from "../model/turn.ts";
import { type LastTurn, type Turn, wasTaken } from "../model/turn.ts";
import { type Refusal, readError } from "./refusal.ts";

export interface Verdict {
  lastTurn: LastTurn;
  /** The turn that it rests on. */
  turn?: Turn | undefined;
  refusal?: Refusal;
  /** Why it failed, if that can be told. */
  cause?: OutsideCause;
}

/** What the caller knows beyond the store. */
export interface Testimony {
  /** An error that the host showed for the last turn but did not store. */
  error?: string | undefined;
  /** The session worked once, although a rewind has taken those turns out of it. */
  workedOnce?: boolean | undefined;
}

function judgeError(turn: Turn, workedBefore: boolean): Verdict {
  const read = readError(turn.error ?? { text: "" });
  if (typeof read === "string") return { lastTurn: "failed", turn, cause: read };
  // Unknown words are laid to the history only if the same set-up worked before, and the request was not taken.
  const isRefused = read.isKnown || (workedBefore && !wasTaken(turn));
  return isRefused ? { lastTurn: "refused", turn, refusal: read } : { lastTurn: "failed", turn };
}

export function judgeLastTurn(turns: readonly Turn[] = [], { error, workedOnce = false }: Testimony = {}): Verdict {
  const last = turns.at(-1);
  if (error !== undefined) {
    const read = readError({ text: error });
    return typeof read === "string"
      ? { lastTurn: "failed", turn: last, cause: read }
      : { lastTurn: "refused", turn: last, refusal: read };
  }
  if (!last) return { lastTurn: "unknown" };
  if (last.outcome === "answered") return { lastTurn: "accepted", turn: last };
  // A prompt that got no reply at all says nothing against the refusal before it.
  const decided = turns.findLast(({ outcome }) => outcome !== "unanswered");
  const verdict =
    decided && (decided.error || decided.outcome === "error")
      ? judgeError(decided, workedOnce || turns.some((turn) => turn !== decided && wasTaken(turn)))
      : undefined;
  return verdict && (decided === last || verdict.refusal) ? verdict : { lastTurn: "unfinished", turn: last };
}
