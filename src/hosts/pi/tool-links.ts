// Results are linked as they are read, along their own branch, so that a repair reaches every branch.

import { endpointOf } from "../../model/endpoint.ts";
import { addFacts, createItem } from "../../model/item.ts";
import { type Entry, type PiItem, piSource, splitToolId } from "./entry.ts";

function hasResultOnBranch(call: PiItem, below: Entry): boolean {
  for (let entry = below.parent; entry && entry !== call.source.entry; entry = entry.parent)
    if (entry.items[0]?.answers === call) return true;
  return false;
}

/** Among calls that share a call ID, one with the same item ID wins, and then the first with no result on this branch. */
function callFor(result: Entry, callId: string, itemId: string | undefined): PiItem | undefined {
  const calls = result.lastAssistant?.items.filter(({ source }) => source.toolId?.callId === callId) ?? [];
  if (calls.length < 2) return calls[0];
  const exact = calls.filter(({ source }) => source.toolId?.itemId === itemId);
  const best = exact.length > 0 ? exact : calls;
  return best.find((call) => !hasResultOnBranch(call, result)) ?? best.at(-1);
}

/** A result belongs to a call of the assistant message before it. `fallback` speaks for one that has none above it. */
export function linkResult(entry: Entry, stored: string, separator: RegExp, fallback: Entry | undefined): PiItem {
  const { callId, itemId } = splitToolId(stored, separator);
  const call = callFor(entry, callId, itemId);
  const turn = entry.lastAssistant ?? fallback;
  const item = createItem(
    {
      kind: "output",
      type: call?.type && `${call.type}_output`,
      place: entry.ref,
      pointer: "/message",
      endpoint: call?.endpoint ?? endpointOf(turn?.model?.provider),
      // With no assistant message yet, only a Responses call has both halves.
      protocol: (turn ? turn.isResponses : itemId !== undefined) ? "responses" : "unknown",
      // The call's string, so that the result's long one can be freed.
      callId: call?.callId ?? callId,
      callIdKey: "toolCallId",
      answers: call,
    },
    piSource(entry, "tool-result"),
  );
  if (call && call.source.toolId?.itemId !== itemId && call.source.form !== "raw")
    addFacts(item, { isMislinked: true });
  item.source.toolId = call?.source.toolId ?? { callId, itemId, holders: [] };
  // Unlike push, concat leaves no spare capacity, which adds up over a long session.
  item.source.toolId.holders = item.source.toolId.holders.concat([item]);
  return item;
}

/** A content edit repeats its target's calls, and the same results answer both. */
export function shareToolIds(target: Entry, edit: Entry): void {
  for (const item of edit.items) {
    const own = item.source.toolId;
    const shared =
      own &&
      target.items.find(({ source }) => source.toolId?.callId === own.callId && source.toolId.itemId === own.itemId);
    if (!shared?.source.toolId) continue;
    item.source.toolId = shared.source.toolId;
    item.source.toolId.holders.push(item);
  }
}
