// Results are linked as they are read, along their own branch, so that a repair reaches every branch.
import { endpointOf } from "../../replay/endpoint.ts";
import { createItem } from "../../replay/item.ts";
import { type Entry, type PiItem, type PiSource, splitToolId } from "./entry.ts";

function resultsOnBranch(call: PiItem, below: Entry): number {
  let count = 0;
  for (let entry = below.parent; entry && entry !== call.source.entry; entry = entry.parent)
    if (entry.items[0]?.answers === call) count += 1;
  return count;
}

/** Among calls that share an ID, the first that has no result on this branch. */
function firstUnanswered(calls: PiItem[], result: Entry): PiItem | undefined {
  return calls.length > 1 ? (calls.find((call) => resultsOnBranch(call, result) === 0) ?? calls.at(-1)) : calls[0];
}

/** A result belongs to a call of the assistant message before it. `fallback` speaks for one that has none above it. */
export function linkResult(entry: Entry, stored: string, separator: RegExp, fallback: Entry | undefined): PiItem {
  const { callId, itemId } = splitToolId(stored, separator);
  const calls = entry.lastAssistant?.items.filter(({ source }) => source.toolId?.callId === callId) ?? [];
  const exact = calls.filter(({ source }) => source.toolId?.itemId === itemId);
  const call = firstUnanswered(exact.length > 0 ? exact : calls, entry);
  const turn = entry.lastAssistant ?? fallback;
  const item = createItem<PiSource>(
    {
      type: call?.type === "custom_tool_call" ? "custom_tool_call_output" : "function_call_output",
      place: entry.ref,
      pointer: "/message",
      endpoint: call?.endpoint ?? endpointOf(turn?.model?.provider),
      // With no assistant message yet, only a Responses call has both halves.
      isForeign: turn ? !turn.isResponses : itemId === undefined,
      // The call's string, so that the result's long one can be freed.
      callId: call?.callId ?? callId,
      callIdKey: "toolCallId",
      answers: call,
    },
    { entry, form: "tool-result" },
  );
  if (call && exact.length === 0 && call.source.form !== "raw") item.isMislinked = true;
  item.source.toolId = call?.source.toolId ?? { callId, itemId, holders: [] };
  item.source.toolId.holders.push(item);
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
