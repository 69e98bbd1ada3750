import { isOverlong, type Replay, type ReplayItem } from "./item.ts";
import { isCall, isOutput } from "./item-types.ts";

export interface Metrics {
  /** Tool calls that take an output. */
  functionCalls: number;
  functionOutputs: number;
  /** Calls whose `call_id` is over 64 characters. */
  callIdsOver64: number;
  /** Outputs with no call. */
  orphanOutputs: number;
  /** Repeats of an item ID after its first use. */
  duplicateIds: number;
  /** Item IDs over 64 characters. */
  idsOver64: number;
  /** The length of the longest item ID. */
  maxIdLen: number;
}

function noMetrics(): Metrics {
  return {
    functionCalls: 0,
    functionOutputs: 0,
    callIdsOver64: 0,
    orphanOutputs: 0,
    duplicateIds: 0,
    idsOver64: 0,
    maxIdLen: 0,
  };
}

export const METRIC_NAMES = Object.keys(noMetrics()) as (keyof Metrics)[];

export function sumMetrics(all: Iterable<Metrics>): Metrics {
  const sum = noMetrics();
  for (const metrics of all) {
    for (const name of METRIC_NAMES)
      sum[name] = name === "maxIdLen" ? Math.max(sum[name], metrics[name]) : sum[name] + metrics[name];
  }
  return sum;
}

/** Maps each item that repeats an ID to the item that had it first. */
export function repeatedIds(items: Iterable<ReplayItem>): Map<ReplayItem, ReplayItem> {
  const firstUse = new Map<string, ReplayItem>();
  const repeats = new Map<ReplayItem, ReplayItem>();
  for (const item of items) {
    if (typeof item.id !== "string" || item.id === "" || item.type === "item_reference") continue;
    const first = firstUse.get(item.id);
    if (!first) firstUse.set(item.id, item);
    // Some hosts give a call and its output one ID, and are not refused.
    else if (item.answers?.id !== item.id) repeats.set(item, first);
  }
  return repeats;
}

export function measure({ items, isFragment }: Replay): Metrics {
  const metrics = noMetrics();
  const withId: ReplayItem[] = [];
  for (const item of items) {
    if (item.exposure !== "sent") continue;
    if (isCall(item)) metrics.functionCalls += 1;
    if (isOutput(item)) metrics.functionOutputs += 1;
    if (item.isForeign) continue;
    if (isCall(item) && item.callIdExposure === "sent" && isOverlong(item.callId)) metrics.callIdsOver64 += 1;
    if (isOutput(item) && !isFragment && item.answers?.exposure !== "sent") metrics.orphanOutputs += 1;
    if (typeof item.id !== "string" || item.idExposure !== "sent") continue;
    withId.push(item);
    if (isOverlong(item.id)) metrics.idsOver64 += 1;
    metrics.maxIdLen = Math.max(metrics.maxIdLen, item.id.length);
  }
  metrics.duplicateIds = repeatedIds(withId).size;
  return metrics;
}
