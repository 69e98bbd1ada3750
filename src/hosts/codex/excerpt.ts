// A fork's replay, with only as much of a long shared history as its own findings and metrics need.
import { addFacts } from "../../model/item.ts";
import { METRIC_NAMES } from "../../model/metrics.ts";
import type { Omission } from "../../model/replay.ts";
import type { History } from "./history.ts";
import { type CodexItem, isInCompaction } from "./item.ts";
import { type Entry, type Ledger, START, sumsBefore } from "./ledger.ts";

/** Enough for the turns that a fork's first lines complete, answer or roll back. */
const RECENT_ITEMS = 64;

const copyOf = ({ item }: Entry): CodexItem => ({ ...item, exposure: "sent", answers: undefined });

export class Excerpt {
  readonly #history: History;
  readonly #ledger: Ledger;
  /** The last entry before the recent items. */
  readonly #older: Entry | undefined;

  /** Starts an empty history with the recent items of the replay that ends with `tip`. */
  constructor(history: History, ledger: Ledger, tip: Entry | undefined) {
    const recent: Entry[] = [];
    let at = tip;
    for (; at && (recent.length < RECENT_ITEMS || at.group === recent.at(-1)?.group); at = at.before) recent.push(at);
    const compacted = recent.find(({ item }) => isInCompaction(item));
    if (compacted) history.log.compact(compacted.item.source);
    for (const entry of recent.reverse()) history.take(copyOf(entry));
    history.log.handOver(history.items.length);
    history.start = at ? "left-out" : "whole";
    this.#history = history;
    this.#ledger = ledger;
    this.#older = at;
  }

  /** The latest fault of each kind and the items whose IDs come again, each with what a rule needs around it. */
  #chosen(older: Entry): Entry[] {
    const chosen = new Set<Entry>();
    const add = (entry: Entry | undefined): void => {
      for (const member of entry?.group ?? []) if (member.depth <= older.depth) chosen.add(member);
    };
    for (const entry of older.latestFaults.values()) add(entry);
    for (const item of this.#history.live) add(this.#ledger.firstWithIdOf(item, older));
    for (const { call, repeats } of chosen) for (const entry of [call, repeats]) add(entry);
    return [...chosen].sort((a, b) => a.depth - b.depth);
  }

  /** Call it after the fork's own lines. It puts in the older items that matter, and says what is still left out. */
  complete(): Omission {
    const older = this.#history.start === "left-out" ? this.#older : undefined;
    const { metrics, messageCount, faultCount } = older ?? START;
    const omission: Omission = { metrics: { ...metrics }, messages: messageCount, faults: faultCount };
    if (!older) return omission;
    let sentSoFar = 0;
    const skipTo = (item: CodexItem, sentCount: number): void =>
      addFacts(item, { omittedBefore: sentCount - sentSoFar });
    const items = this.#chosen(older).map((entry) => {
      const [item, sums] = [copyOf(entry), sumsBefore(entry)];
      for (const name of METRIC_NAMES)
        if (name !== "maxIdLen") omission.metrics[name] -= entry.metrics[name] - sums.metrics[name];
      omission.messages -= entry.messageCount - sums.messageCount;
      omission.faults -= entry.faultCount - sums.faultCount;
      skipTo(item, sums.sentCount);
      sentSoFar = entry.sentCount;
      return item;
    });
    skipTo(this.#history.items[0] as CodexItem, older.sentCount);
    this.#history.putFirst(items);
    return omission;
  }
}
