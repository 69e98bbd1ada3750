import { randomUUID } from "node:crypto";
import type { JsonEdit } from "../../json/edit.ts";
import { type Change, UNKNOWN_RESULT } from "../../model/change.ts";
import { idEdits } from "../../protocols/responses/edits.ts";
import type { RecordEdit } from "../../storage/record.ts";
import type { EventLog } from "./event-log.ts";
import type { EventItem } from "./message-items.ts";

const storedCallId = ({ item, callId }: Change<EventItem>): string =>
  `${item.source.storedPrefix ?? ""}${callId ?? item.callId}`;

export function eventEdits(log: EventLog, changes: readonly Change<EventItem>[]): RecordEdit[] {
  const edits = changes.flatMap((change): RecordEdit[] => {
    const { item, drop, id, callId } = change;
    const { record, holders = [item.pointer], mentions = [] } = item.source;
    // An assistant.message is never removed for its reasoning: it also holds the text and the calls.
    if (drop) return [{ record, edits: holders.map((pointer) => ({ op: "remove", pointer })) }];
    if (id !== undefined) return [{ record, edits: idEdits({ item, id }) }];
    // A result is among its call's mentions.
    return (callId === undefined ? [] : mentions).map(({ record, pointer, isKey }) => {
      const stored = storedCallId(change);
      const edit: JsonEdit = isKey ? { op: "renameKey", pointer, key: stored } : { op: "set", pointer, value: stored };
      return { record, edits: [edit] };
    });
  });
  return edits.concat(
    addedResults(
      log,
      changes.filter(({ addOutput }) => addOutput),
    ),
  );
}

/** Each goes after its message's other results, and is linked into the chain of events. */
function addedResults({ items, envelopes }: EventLog, changes: readonly Change<EventItem>[]): RecordEdit[] {
  const positions = new Map(changes.length > 0 ? envelopes.map(({ record }, position) => [record, position]) : []);
  const lastIds = new Map<number, unknown>();
  return changes.flatMap((change) => {
    let last = change.item;
    const belongs = (item: EventItem): boolean => (item.answers ?? item).response === change.item.response;
    for (let next = items[last.index + 1]; next && belongs(next); next = items[next.index + 1]) last = next;
    const position = positions.get(last.source.record) ?? 0;
    const [previous, following] = envelopes.slice(position, position + 2);
    const event = {
      type: "tool.execution_complete",
      data: { toolCallId: storedCallId(change), success: false, error: { message: UNKNOWN_RESULT } },
      id: randomUUID(),
      timestamp: previous?.timestamp,
      parentId: lastIds.get(position) ?? previous?.id,
    };
    lastIds.set(position, event.id);
    const relink: RecordEdit[] =
      following && following.parentId === previous?.id
        ? [{ record: following.record, edits: [{ op: "set", pointer: "/parentId", value: event.id }] }]
        : [];
    return [{ record: last.source.record, append: [event] }, ...relink];
  });
}
