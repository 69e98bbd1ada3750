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

export function noMetrics(): Metrics {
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
