// Results are linked as they are read, along their own branch, so that a repair reaches every branch.
import { endpointOf } from "../../model/endpoint.ts";
import { addFacts, createItem } from "../../model/item.ts";
import { type Entry, joinToolId, type PiItem, piSource, speaksResponses, splitToolId } from "./entry.ts";

/** How many answers of the model a result may lag behind its call. The bound keeps a file of orphans linear. */
const MAX_LAG = 50;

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

/** A call of an earlier message. Responses has no rule to move a result by, so there a late one stays an orphan. */
function earlierCall({ lastAssistant }: Entry, stored: string): PiItem | undefined {
  // A failed message is not sent, so the result would seem to be in place, yet the host makes another up before it.
  let message = lastAssistant?.hasFailed ? undefined : lastAssistant?.lastAssistant;
  for (let lag = 1; message && lag <= MAX_LAG; lag += 1, message = message.lastAssistant) {
    const call = message.items.find(({ source }) => source.toolId?.callId === stored);
    if (call) return speaksResponses(message) ? undefined : call;
  }
  return undefined;
}

/** For a result that has lost its ID: a call that has none either, or else the next, since results mostly come in order. */
export function firstUnansweredId(result: Entry): string {
  const open = result.lastAssistant?.items.filter((item) => item.source.toolId && !hasResultOnBranch(item, result));
  const call = open?.find(({ callId }) => callId === "") ?? open?.[0];
  return call?.source.toolId ? joinToolId(call.source.toolId) : "";
}

/** A result belongs to a call of the assistant message before it. `fallback` speaks for one that has none above it. */
export function linkResult(entry: Entry, stored: string, separator: RegExp, fallback: Entry | undefined): PiItem {
  const model = (entry.lastAssistant ?? fallback)?.model;
  // With no assistant message yet, only a Responses call has both halves.
  const protocol = model?.protocol ?? (separator.test(stored) ? "responses" : "unknown");
  const { callId, itemId } = splitToolId(stored, protocol === "responses" ? separator : undefined);
  const call = callFor(entry, callId, itemId) ?? earlierCall(entry, stored);
  const item = createItem(
    {
      kind: "output",
      type: call?.type && `${call.type}_output`,
      place: entry.ref,
      pointer: "/message",
      endpoint: call?.endpoint ?? endpointOf(model?.provider),
      protocol: call?.protocol ?? protocol,
      // The call's string, so that the result's long one can be freed.
      callId: call?.callId ?? callId,
      callIdKey: "toolCallId",
      answers: call,
    },
    piSource(entry, "tool-result"),
  );
  if (call?.protocol === "responses" && call.source.toolId?.itemId !== itemId && call.source.form !== "raw")
    addFacts(item, { isMislinked: true });
  item.source.toolId = call?.source.toolId ?? { callId, itemId, holders: [] };
  // Unlike push, concat leaves no spare capacity, which adds up over a long session.
  item.source.toolId.holders = item.source.toolId.holders.concat([item]);
  return item;
}
