import { elementsOf, fieldsOf, type JsonObject } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { isCall, isOutput } from "../../model/item.ts";
import type { ReplayTraits } from "../../model/replay.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { StoredReplay } from "../session.ts";
import { type ListItem, listItems, listReplay } from "./item-list.ts";
import { isItemList, isRequest } from "./recognise.ts";

export function requestTraits(body: JsonObject): Partial<ReplayTraits> {
  return { isFragment: Boolean(body.previous_response_id || body.conversation), isStateless: body.store === false };
}

/** The item list in a request, a response, a page of items or a line of a request log. */
export function containedReplay(value: JsonObject, record: RecordRef, mode: TextPolicy): StoredReplay | undefined {
  for (const [body, pointer] of [
    [value, "/input"],
    [fieldsOf(value.body), "/body/input"],
  ] as const) {
    if (isRequest(body))
      return listReplay(listItems(elementsOf(body.input), record, pointer, mode), requestTraits(body));
  }
  if ((value.object === "response" || value.object === "response.compaction") && Array.isArray(value.output))
    return listReplay(listItems(value.output, record, "/output", mode), { isFragment: true });
  if (value.object === "list" && isItemList(value.data))
    return listReplay(oldestFirst(listItems(value.data, record, "/data", mode)), {
      isFragment: true,
      mayEndInMidResponse: true,
    });
  return undefined;
}

/** A page is newest first unless asked otherwise, and does not say which. */
function oldestFirst(items: ListItem[]): ListItem[] {
  const output = items.find(
    (item) => isOutput(item) && items.some((call) => isCall(call) && call.callId === item.callId),
  );
  const isAscending = output
    ? items.find(({ callId }) => callId === output.callId) !== output
    : items.at(-1)?.kind !== "reasoning" &&
      (items[0]?.kind === "reasoning" || (!items[0]?.isModelOutput && items.at(-1)?.isModelOutput));
  return isAscending ? items : items.reverse();
}
