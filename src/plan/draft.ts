import type { Change } from "../model/change.ts";
import type { Replay, ReplayItem } from "../model/item.ts";
import { addQuirks } from "../model/item.ts";
import type { RuleName } from "../rules/rule.ts";
import { type Evidence, View } from "../rules/view.ts";

/** Why a change was made: the rule that asked for it, and the index of the item that the rule objected to. */
export interface Cause {
  rule: RuleName | "strip";
  index: number;
}

/** One change and its cause. Its `item` is the original. */
export interface Step extends Change {
  rule: Cause["rule"];
  causeIndex: number;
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
      if (item.quirks.isMislinked) addQuirks(item, { isMislinked: false });
      if (item.quirks.idPrefixOnCallId !== undefined) item.id = item.quirks.idPrefixOnCallId + change.callId;
    }
    this.items[index] = item;
    const { drop, id, callId, addOutput } = change;
    this.steps.push({ item: original, drop, id, callId, addOutput, rule: cause.rule, causeIndex: cause.index });
    this.#view = undefined;
  }
}

/** The sum of all steps for each item, in replay order. */
export function changesOf(steps: readonly Step[]): Change[] {
  const sums: Change[] = [];
  for (const step of steps.toSorted((a, b) => a.item.index - b.item.index)) {
    const earlier = sums.at(-1)?.item === step.item ? sums.pop() : undefined;
    sums.push(earlier ? combined(earlier, step) : step);
  }
  return sums;
}

function combined(earlier: Change, later: Change): Change {
  return {
    item: later.item,
    drop: later.drop ?? earlier.drop,
    id: later.id === undefined ? earlier.id : later.id,
    callId: later.callId ?? earlier.callId,
    addOutput: later.addOutput ?? earlier.addOutput,
  };
}
