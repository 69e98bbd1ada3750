// What one run has learnt of the rollouts that others were forked from. Each is read and judged once.
import { isOutput } from "../../model/item.ts";
import { type Metrics, noMetrics, sumMetrics } from "../../model/metrics.ts";
import type { Sharing } from "../read-mode.ts";
import type { CodexItem, CodexSource } from "./item.ts";

/** An item of a replay, and the sums of that replay up to and with it. A fork's entries branch off its parent's. */
export interface Entry {
  item: CodexItem;
  before: Entry | undefined;
  depth: number;
  /** A prompt, or a response with its outputs. A rule may need all of it to judge one item. */
  group: Entry[];
  /** For an output, its call. For an item whose ID is not new, the first to have it. */
  call: Entry | undefined;
  repeats: Entry | undefined;
  sentCount: number;
  messageCount: number;
  faultCount: number;
  metrics: Metrics;
  /** By kind. */
  latestFaults: ReadonlyMap<string, Entry>;
}

export const START = {
  depth: 0,
  sentCount: 0,
  messageCount: 0,
  faultCount: 0,
  metrics: noMetrics(),
  latestFaults: new Map(),
};
export const sumsBefore = ({ before }: Entry): Pick<Entry, keyof typeof START> => before ?? START;

function leadsTo(entry: Entry, tip: Entry | undefined): boolean {
  let at = tip;
  while (at && at.depth > entry.depth) at = at.before;
  return at === entry;
}

const sentId = ({ id, idExposure }: CodexItem): string | undefined =>
  typeof id === "string" && idExposure === "sent" ? id : undefined;

export class Ledger {
  readonly #entries = new Map<CodexSource, Entry>();
  readonly #byId = new Map<string, Entry[]>();
  #unjudged: Entry[] = [];

  get size(): number {
    return this.#entries.size;
  }

  /** Enters the new items at the end of a replay, and gives the entry of its last. */
  enter(live: readonly CodexItem[]): Entry | undefined {
    const knownCount = live.findLastIndex(({ source }) => this.#entries.has(source)) + 1;
    const lastKnown = live[knownCount - 1];
    let before = lastKnown && this.#entries.get(lastKnown.source);
    for (const item of live.slice(knownCount)) {
      const goesOn = isOutput(item) || (item.isModelOutput && before?.item.isModelOutput);
      const group = goesOn && before?.group.at(-1) === before ? (before?.group ?? []) : [];
      const repeats = this.firstWithIdOf(item, before);
      const entry: Entry = { ...START, item, before, depth: (before?.depth ?? 0) + 1, group, call: undefined, repeats };
      group.push(entry);
      this.#entries.set(item.source, entry);
      this.#unjudged.push(entry);
      const id = sentId(item);
      if (id !== undefined) this.#byId.get(id)?.push(entry) ?? this.#byId.set(id, [entry]);
      before = entry;
    }
    return before;
  }

  /** In the replay that ends with `tip`. */
  firstWithIdOf(item: CodexItem, tip: Entry | undefined): Entry | undefined {
    const holder = this.#byId.get(sentId(item) ?? "")?.findLast((entry) => leadsTo(entry, tip));
    return holder?.repeats ?? holder;
  }

  /** Takes all the items of the rollout just entered, paired. Any of them may be sent by some fork. */
  judge(items: readonly CodexItem[], { faultsIn, measure }: Sharing): void {
    for (const item of items) item.exposure = isOutput(item) && !item.answers ? "absent" : "sent";
    const traits = {
      protocol: "responses",
      changes: ["drop", "set-id"],
      followerIds: "remove",
      orphanRepair: "none",
    } as const;
    const kinds = new Map<number, string[]>();
    for (const { item, kind } of faultsIn({ ...traits, items: [...items] }))
      kinds.set(item.index, [...(kinds.get(item.index) ?? []), kind]);

    for (const entry of this.#unjudged) {
      const { item } = entry;
      const sums = sumsBefore(entry);
      const own = measure({ ...traits, items: [item] });
      const faults = kinds.get(item.index) ?? [];
      entry.call = item.answers && this.#entries.get((item.answers as CodexItem).source);
      // A call and its output may share an ID.
      if (entry.repeats && entry.repeats !== entry.call) {
        own.duplicateIds = 1;
        faults.push("repeated");
      }
      entry.metrics = sumMetrics([sums.metrics, own]);
      entry.sentCount = sums.sentCount + Number(item.exposure === "sent");
      entry.messageCount = sums.messageCount + Number(item.kind === "prompt" || item.kind === "text");
      entry.faultCount = sums.faultCount + faults.length;
      entry.latestFaults =
        faults.length === 0
          ? sums.latestFaults
          : new Map([...sums.latestFaults, ...faults.map((kind) => [kind, entry] as const)]);
    }
    this.#unjudged = [];
  }
}
