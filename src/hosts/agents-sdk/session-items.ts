import type { Change } from "../../model/change.ts";
import { isCall, isOutput, isReasoning } from "../../model/item.ts";
import { pairCalls } from "../../protocols/pairing.ts";
import { type ListItem, listReplay } from "../raw/item-list.ts";
import type { StoredReplay } from "../session.ts";
import { protocolOf, spreadProtocol } from "./sdk-item.ts";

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

/** Once reasoning is dropped, the SDK would send the repeat that it had merged into it, so that goes too. */
function withRepeats(items: readonly ListItem[], changes: readonly Change[]): Change[] {
  const dropped = changes.filter(({ drop, item }) => drop && isReasoning(item) && item.id && item.exposure === "sent");
  const ids = new Set(dropped.map(({ item }) => item.id));
  const repeats = items.filter((item) => isReasoning(item) && item.exposure === "dormant" && ids.has(item.id));
  return [...changes, ...repeats.map((item) => ({ item, drop: true }))];
}

export function sessionReplay(items: ListItem[]): StoredReplay {
  markUnsent(items);
  pairCalls(items.filter(({ exposure }) => exposure === "dormant"));
  const replay = listReplay(items, { followerIds: "rewrite" });
  spreadProtocol(items);
  return {
    ...replay,
    protocol: protocolOf(items),
    changes: ["drop", "set-id", "add-output"],
    editsFor: (changes) => replay.editsFor(withRepeats(items, changes)),
  };
}
