import type { Change } from "../replay/change.ts";
import type { Replay, ReplayItem } from "../replay/item.ts";
import type { RuleName } from "../rules/rule.ts";
import { type Evidence, View } from "../rules/view.ts";

/** Why a change was made: the rule that asked for it, and the index of the item that the rule objected to. */
export interface Cause {
  rule: RuleName | "strip";
  index: number;
}

export interface Step {
  cause: Cause;
  /** Its `item` is the original. */
  change: Change;
}

/** A replay with changes applied, so that the rules can judge each repair's result. The original is not touched. */
export class Draft {
  readonly steps: Step[] = [];
  readonly original: Replay;
  readonly items: ReplayItem[];
  #view: View | undefined;
  readonly #evidence: Evidence;

  constructor(view: View) {
    this.original = view.replay;
    this.items = [...view.replay.items];
    this.#view = view;
    this.#evidence = view.evidence;
  }

  get view(): View {
    this.#view ??= new View({ ...this.original, items: this.items }, this.#evidence);
    return this.#view;
  }

  apply(change: Change, cause: Cause): void {
    const { index } = change.item;
    const [original, current] = [this.original.items[index], this.items[index]];
    if (!original || !current) return;
    const item = current === original ? { ...original } : current;
    if (change.drop) item.exposure = "absent";
    if (change.addOutput) item.needsNoOutput = true;
    if (change.id !== undefined) item.id = change.id ?? undefined;
    if (change.callId !== undefined) {
      item.callId = change.callId;
      if (item.isMislinked) item.isMislinked = false;
      if (item.idPrefixOnCallId !== undefined) item.id = item.idPrefixOnCallId + change.callId;
    }
    this.items[index] = item;
    this.steps.push({ cause, change: { ...change, item: original } });
    this.#view = undefined;
  }

  /** The sum of all steps for each item, in replay order. */
  changes(): Change[] {
    const sums = new Map<ReplayItem, Change>();
    for (const { change } of this.steps) {
      const earlier = sums.get(change.item);
      sums.set(change.item, earlier ? { ...earlier, ...change } : change);
    }
    return [...sums.values()].sort((a, b) => a.item.index - b.item.index);
  }
}
