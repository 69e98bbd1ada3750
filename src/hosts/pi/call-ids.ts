// Which call IDs go out as they are stored. These hosts fit those of another model's turns to the one in use.
import { isCall, isOverlong, isSent } from "../../model/item.ts";
import type { Dialect } from "./dialect.ts";
import type { Model, PiItem } from "./entry.ts";

/** The model of the message that the item speaks for. */
export const modelOf = ({ source: { entry } }: PiItem): Model | undefined => entry.model ?? entry.refersTo?.model;

function isAdapted(call: PiItem, inUse: Model): boolean {
  if (modelOf(call) === inUse || call.callId === "") return false;
  // An ID that Responses refuses stays a fault wherever it is stored.
  if (call.protocol === "responses") return inUse.protocol !== "responses" && !isOverlong(call.callId);
  return inUse.protocol !== "chat" || inUse.provider === "openai";
}

export function hideAdaptedCallIds(items: readonly PiItem[], inUse: Model, dialect: Dialect): void {
  const firstUses = new Map<unknown, PiItem>();
  for (const call of items) {
    if (!isCall(call) || !isSent(call) || call.callIdExposure !== "sent") continue;
    // Only Messages refuses a repeat, and adapting two equal IDs leaves them equal.
    const first = inUse.protocol === "messages" ? firstUses.get(call.callId) : undefined;
    if (first && !dialect.renamesRepeats) first.callIdExposure = "sent";
    else if (first || isAdapted(call, inUse)) call.callIdExposure = "dormant";
    if (!first && inUse.protocol === "messages") firstUses.set(call.callId, call);
  }
}
