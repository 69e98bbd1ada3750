import { deriveId } from "../model/ids.ts";
import { isLive, MAX_ID_LENGTH, type ReplayItem } from "../model/item.ts";
import { isCall, isOutput } from "../model/item-types.ts";
import { problem, type Rule } from "./rule.ts";

function faultOf({ callId, quirks: { idPrefixOnCallId = "" } }: ReplayItem): string | undefined {
  if (typeof callId !== "string") return "call_id is not a string";
  if (callId === "") return "call_id is empty";
  const limit = MAX_ID_LENGTH - idPrefixOnCallId.length;
  if (callId.length <= limit) return undefined;
  return `call_id has ${callId.length} characters${idPrefixOnCallId ? `; this host allows ${limit}` : ""}`;
}

export const invalidCallId: Rule = {
  name: "invalid-call-id",
  summary: "A call_id is too long or empty",
  finds:
    "A call_id that is over 64 characters, empty or not a string. The limit is lower where the host builds the item ID from it.",
  why: "Gateways and third-party models issue such IDs. Cutting one short is no cure, because some differ only at the end.",
  repair:
    "Sets the call and its output to call_ and a hash of the old ID, so distinct IDs stay distinct. An empty one is hashed from its position and paired in order. It is only reported where the call is held by the server, or the record has no room for a longer ID.",
  *check(view) {
    for (const item of view.judged) {
      const isLoneOutput = isOutput(item) && !item.answers;
      const fault = (isCall(item) || isLoneOutput) && isLive(item.callIdExposure) && faultOf(item);
      if (!fault) continue;
      const from = typeof item.callId === "string" && item.callId !== "" ? item.callId : `#${item.index}`;
      const changes =
        isLoneOutput && view.replay.isFragment ? undefined : view.renameCall(item, deriveId("call", from));
      yield problem(item, "callId", fault, changes && { safety: "safe", changes });
    }
  },
};
