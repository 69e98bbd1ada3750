import { deriveId } from "../../model/ids.ts";
import { isCall, isSent } from "../../model/item.ts";
import { fieldPointer } from "../../model/pointers.ts";
import { type Entry, joinToolId } from "../pi/entry.ts";
import type { LoadFault } from "../session.ts";

/** On Responses, OpenClaw gives up before any request if two answered calls of one message have the same ID. */
export function twinCallFaults({ id, items, isReplayed }: Entry): LoadFault[] {
  if (!isReplayed || items.length < 2) return [];
  const faults: LoadFault[] = [];
  const seen = new Set<string>();
  for (const call of items) {
    const { toolId } = call.source;
    if (!isCall(call) || !isSent(call) || !toolId?.callId || toolId.holders.length < 2) continue;
    const stored = joinToolId(toolId);
    if (seen.has(stored)) {
      // The mend replaces the whole ID, so no rule need look at its halves.
      for (const holder of toolId.holders) holder.idExposure = holder.callIdExposure = "absent";
      const value = deriveId("call", `${stored}:${id}:${call.pointer}`);
      const edits = toolId.holders.map((holder) => ({
        record: holder.source.entry.ref,
        edits: [{ op: "set" as const, pointer: fieldPointer(holder, "callId"), value }],
      }));
      const mend = { safety: "safe" as const, action: "give the call and its result a new ID", edits };
      faults.push({ place: call.place, pointer: call.pointer, message: "two calls of one message share an ID", mend });
    }
    seen.add(stored);
  }
  return faults;
}
