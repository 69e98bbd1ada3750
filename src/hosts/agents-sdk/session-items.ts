import { isCall, isOutput } from "../../replay/item-types.ts";
import { pairCalls } from "../../replay/pairing.ts";
import type { StoredReplay } from "../host.ts";
import { type ListItem, listReplay } from "../responses/item-list.ts";

/** Marks what the SDK leaves out when it loads a session. Those items are repaired along with the ones it sends. */
function markUnsent(items: readonly ListItem[]): void {
  const compaction = items.findLastIndex(({ type }) => type === "compaction");
  const seen = new Set<string>();
  for (const [index, item] of items.entries()) {
    const identity = isCall(item) || isOutput(item) ? item.callId : item.id;
    const key = item.type !== "message" && typeof identity === "string" && identity && `${item.type} ${identity}`;
    if (index < compaction || (key && seen.has(key))) item.exposure = "dormant";
    else if (key) seen.add(key);
  }
}

export function sessionReplay(items: ListItem[]): StoredReplay {
  markUnsent(items);
  pairCalls(items.filter(({ exposure }) => exposure === "dormant"));
  return listReplay(items, { followerIds: "rewrite" });
}
