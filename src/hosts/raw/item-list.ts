// A list of raw items, whatever holds it: an array in a document, or the lines of a file.

import type { JsonEdit } from "../../json/edit.ts";
import { fieldsOf, isObject, type JsonObject } from "../../json/value.ts";
import { type Change, UNKNOWN_RESULT } from "../../model/change.ts";
import type { TextPolicy } from "../../model/content.ts";
import { digestOf } from "../../model/content.ts";
import { addFacts, createItem, type ItemFields, numbered } from "../../model/item.ts";
import type { ReplayTraits } from "../../model/replay.ts";
import { numberResponses, pairCalls } from "../../protocols/pairing.ts";
import { contentEdits, idEdits } from "../../protocols/responses/edits.ts";
import { wireFields } from "../../protocols/responses/read-item.ts";
import type { RecordEdit, RecordRef } from "../../storage/record.ts";
import type { Sourced, StoredReplay } from "../session.ts";
import { storedReplay } from "../session.ts";

export interface ListSource {
  record: RecordRef;
  /** Pointers, from the item, to copies of its own ID. */
  idCopies?: string[];
  /** Members that name a call by its call ID, other than the one that pairs the item. */
  callReferences?: { pointer: string; callId: unknown }[];
}

export type ListItem = Sourced<ListSource>;

/** Raw items name no provider, and are judged as Copilot's. */
export const RAW_ENDPOINT = "copilot";

export function listItem(value: JsonObject, record: RecordRef, pointer: string, policy: TextPolicy): ListItem {
  const fields: ItemFields = wireFields(value, record, pointer, RAW_ENDPOINT, policy);
  const source: ListSource = { record };
  const callerId = fieldsOf(value.caller).caller_id;
  if (callerId !== undefined) source.callReferences = [{ pointer: "/caller/caller_id", callId: callerId }];
  if (fields.type === "local_shell_call_output")
    source.callReferences = [...(source.callReferences ?? []), { pointer: "/id", callId: value.id }];
  if (fields.kind === "call") addFacts(fields, { digest: digestOf(value) });
  return createItem(fields, source);
}

export function listItems(
  values: readonly unknown[],
  record: RecordRef,
  pointer: string,
  policy: TextPolicy,
): ListItem[] {
  return values.flatMap((value, index) =>
    isObject(value) ? [listItem(value, record, `${pointer}/${index}`, policy)] : [],
  );
}

export function listReplay(items: ListItem[], traits: Partial<ReplayTraits> = {}): StoredReplay {
  numberResponses(items);
  pairCalls(items.filter(({ exposure }) => exposure === "sent"));
  const namedByOutputs = new Set(
    items.flatMap(({ source }) => source.callReferences?.map(({ callId }) => callId) ?? []),
  );
  for (const item of items) if (item.type === "local_shell_call" && namedByOutputs.has(item.id)) item.idEdit = "none";
  const defaults = {
    protocol: "responses",
    changes: ["drop", "set-id", "add-output", "replace-content"],
    followerIds: "remove",
    orphanRepair: "remove",
  } as const;
  return storedReplay({ ...defaults, ...traits, items: numbered(items) }, (changes) => listEdits(items, changes));
}

function listEdits(items: readonly ListItem[], changes: readonly Change<ListItem>[]): RecordEdit[] {
  const renamed = new Map(changes.flatMap(({ item, callId }) => (callId ? [[item.callId, callId] as const] : [])));
  const references = items.flatMap(({ source, pointer }) =>
    (source.callReferences ?? []).flatMap((reference): RecordEdit[] => {
      const value = renamed.get(reference.callId);
      return value
        ? [{ record: source.record, edits: [{ op: "set", pointer: pointer + reference.pointer, value }] }]
        : [];
    }),
  );
  return references.concat(changes.flatMap((change) => itemEdits(items, change)));
}

function itemEdits(items: readonly ListItem[], change: Change<ListItem>): RecordEdit[] {
  const { item, id } = change;
  const { record, idCopies = [] } = item.source;
  if (change.drop)
    return [item.pointer ? { record, edits: [{ op: "remove", pointer: item.pointer }] } : { record, removeLine: true }];
  const copies = id === undefined ? [] : idCopies.flatMap((idKey) => idEdits({ item: { ...item, idKey }, id }));
  const edits: JsonEdit[] = [...idEdits(change), ...contentEdits(change), ...copies];
  return change.addOutput ? [{ record, edits }, addedOutput(items, change)] : [{ record, edits }];
}

/** It goes after the call's whole response, since parallel calls come before their outputs. */
function addedOutput(items: readonly ListItem[], { item, callId }: Change<ListItem>): RecordEdit {
  let last = item;
  for (let next = items[item.index + 1]; next?.response === item.response; next = items[next.index + 1]) last = next;
  const value = { type: `${item.type}_output`, call_id: callId ?? item.callId, output: UNKNOWN_RESULT };
  const { record } = last.source;
  return last.pointer
    ? { record, edits: [{ op: "insertAfter", pointer: last.pointer, value }] }
    : { record, append: [value] };
}
