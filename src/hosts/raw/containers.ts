// The JSON values that hold a history: a list, a request, a response, a page of items, or a line of a request log.
import { elementsOf, fieldsOf, type JsonObject } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { isCall, isOutput } from "../../model/item.ts";
import { Marks, mayBeItem } from "../../protocols/dialect.ts";
import { inputHistory, type ListedHistory, messagesHistory, readHistory } from "../../protocols/history.ts";
import { listItem } from "../../protocols/responses/item-list.ts";
import { isResponsesOnly } from "../../protocols/responses/recognise.ts";
import { type Slot, slotsIn } from "../../protocols/wire.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { StoredReplay } from "../session.ts";
import { inRecords } from "./records.ts";

/** Plenty of JSON has an `input`, so one that holds no telling item needs a request's other keys beside it. */
function isResponsesRequest(body: JsonObject): boolean {
  const items = elementsOf(body.input).map(fieldsOf);
  if (items.some(isResponsesOnly)) return true;
  const hasRequestKeys =
    body.type === "response.create" ||
    ["model", "previous_response_id", "conversation", "store"].some((key) => key in body);
  if (!hasRequestKeys || !Array.isArray(body.input)) return hasRequestKeys && typeof body.input === "string";
  const marks = Marks.of(items);
  return items.every(mayBeItem) && !marks.has("foreign") && marks.proven === undefined;
}

const requestIn = (body: JsonObject): ListedHistory | undefined =>
  isResponsesRequest(body) ? inputHistory(body) : messagesHistory(body);

export function historyIn(value: JsonObject): ListedHistory | undefined {
  const request = requestIn(value);
  if (request) return request;
  const logged = requestIn(fieldsOf(value.body));
  if (logged) return { ...logged, pointer: `/body${logged.pointer}` };
  const { object, output, data } = value;
  if ((object === "response" || object === "response.compaction") && Array.isArray(output))
    return { dialect: "responses", values: output, pointer: "/output", traits: { isFragment: true } };
  if (object !== "list" || Marks.of(elementsOf(data)).proven !== "responses") return undefined;
  const traits = { isFragment: true, mayEndInMidResponse: true };
  return { dialect: "responses", values: elementsOf(data), pointer: "/data", traits };
}

/** A page is newest first unless asked otherwise, and does not say which. */
function oldestFirst(slots: Slot[], policy: TextPolicy): Slot[] {
  const items = slots.map((slot) => listItem(slot, policy));
  const output = items.find(
    (item) => isOutput(item) && items.some((call) => isCall(call) && call.callId === item.callId),
  );
  const isAscending = output
    ? items.find(({ callId }) => callId === output.callId) !== output
    : items.at(-1)?.kind !== "reasoning" &&
      (items[0]?.kind === "reasoning" || (!items[0]?.isModelOutput && items.at(-1)?.isModelOutput));
  return isAscending ? slots : slots.reverse();
}

export function replayOf(history: ListedHistory, record: RecordRef, policy: TextPolicy): StoredReplay {
  const slots = slotsIn(history.values, record, history.pointer);
  return inRecords(readHistory(history.pointer === "/data" ? oldestFirst(slots, policy) : slots, history, policy));
}
