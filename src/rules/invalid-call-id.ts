import { deriveId } from "../model/ids.ts";
import { isCall, isLive, isOutput, isSent, type ReplayItem } from "../model/item.ts";
import { demandsOf } from "../protocols/index.ts";
import type { Demands, Flaw } from "../protocols/protocol.ts";
import { problem, type Rule } from "./rule.ts";
import type { View } from "./view.ts";

function flawBy(demands: Demands, { callId, facts }: ReplayItem): Flaw | undefined {
  const name = demands.callIdName;
  if (typeof callId !== "string")
    return { message: `${name} is ${(callId ?? null) === null ? "missing" : "not a string"}` };
  if (callId === "") return { message: `${name} is empty` };
  return demands.callIdFlaw(callId, facts.idPrefixOnCallId?.length ?? 0);
}

/** By its own protocol if that one's IDs are judged wherever they are stored, and by the one that it goes out on. */
function flawOf(item: ReplayItem, { replay, demands }: View): Flaw | undefined {
  const own = demandsOf(item);
  const ownFlaw = own?.onceAccepted && flawBy(own, item);
  const goesOutAsStored = isSent(item) && item.callIdExposure === "sent" && (own === demands || !replay.adaptsCallIds);
  return ownFlaw ?? (demands && goesOutAsStored ? flawBy(demands, item) : undefined);
}

export const invalidCallId: Rule = {
  name: "invalid-call-id",
  summary: "A call_id is too long, empty or ill-formed",
  finds:
    "A call_id that is missing, empty or not a string. On Responses: one over 64 characters, or fewer where the host builds the item ID from it. On Chat Completions: one over 40. On Messages: one with characters other than letters, digits, _ and -.",
  why: "Gateways and third-party models issue such IDs. Cutting one short is no cure, because some differ only at the end.",
  repair:
    "Sets the call and its output to call_ and a hash of the old ID, so distinct IDs stay distinct. An empty one is hashed from its position and paired in order. It is only reported where the call or its output is held elsewhere, or the record has no room for a longer ID.",
  *check(view) {
    for (const item of view.judged) {
      const isLoneOutput = isOutput(item) && !item.answers;
      const flaw = (isCall(item) || isLoneOutput) && isLive(item.callIdExposure) && flawOf(item, view);
      if (!flaw) continue;
      const from = typeof item.callId === "string" && item.callId !== "" ? item.callId : `#${item.index}`;
      const changes = view.renameCall(item, deriveId("call", from));
      yield problem(item, "callId", flaw, changes && { safety: "safe", changes });
    }
  },
};
