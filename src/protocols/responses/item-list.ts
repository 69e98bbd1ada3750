// A list of Responses items as a replay that can be edited.
import { fieldsOf } from "../../json/value.ts";
import { type Change, UNKNOWN_RESULT } from "../../model/change.ts";
import { digestOf, type TextPolicy } from "../../model/content.ts";
import { addFacts, createItem, isSent, numbered, type ReplayItem } from "../../model/item.ts";
import type { ReplayTraits } from "../../model/replay.ts";
import { numberResponses, pairCalls } from "../pairing.ts";
import { editsAt, type Slot, WIRE_ENDPOINT, type WireEdit, type WireReplay } from "../wire.ts";
import { contentEdits, idEdits } from "./edits.ts";
import { wireFields } from "./read-item.ts";

export interface ListSource {
  /** Pointers, from the item, to copies of its own ID. */
  idCopies?: string[];
  /** Members that name a call by its call ID, other than the one that pairs the item. */
  callReferences?: { pointer: string; callId: unknown }[];
}

export type ListItem = ReplayItem & { source: ListSource };

export function listItem({ value, place, pointer }: Slot, policy: TextPolicy): ListItem {
  const fields = wireFields(value, place, pointer, WIRE_ENDPOINT, policy);
  const source: ListSource = {};
  const callerId = fieldsOf(value.caller).caller_id;
  if (callerId !== undefined) source.callReferences = [{ pointer: "/caller/caller_id", callId: callerId }];
  if (fields.type === "local_shell_call_output")
    source.callReferences = [...(source.callReferences ?? []), { pointer: "/id", callId: value.id }];
  if (fields.kind === "call") addFacts(fields, { digest: digestOf(value) });
  return createItem(fields, source);
}

export function listReplay(items: ListItem[], traits: Partial<ReplayTraits> = {}): WireReplay {
  numberResponses(items);
  pairCalls(items.filter(isSent));
  const namedByOutputs = new Set(
    items.flatMap(({ source }) => source.callReferences?.map(({ callId }) => callId) ?? []),
  );
  for (const item of items) if (item.type === "local_shell_call" && namedByOutputs.has(item.id)) item.idEdit = "none";
  return {
    protocol: "responses",
    changes: ["drop", "set-id", "add-output", "replace-content"],
    followerIds: "remove",
    orphanRepair: "remove",
    ...traits,
    items: numbered(items),
    wireEdits: (changes) => listEdits(items, changes as readonly Change<ListItem>[]),
  };
}

function listEdits(items: readonly ListItem[], changes: readonly Change<ListItem>[]): WireEdit[] {
  const renamed = new Map(changes.flatMap(({ item, callId }) => (callId ? [[item.callId, callId] as const] : [])));
  const references = items.flatMap(({ source, place, pointer }) =>
    (source.callReferences ?? []).flatMap((reference): WireEdit[] => {
      const value = renamed.get(reference.callId);
      return value ? [{ place, edit: { op: "set", pointer: pointer + reference.pointer, value } }] : [];
    }),
  );
  return references.concat(changes.flatMap((change) => itemEdits(items, change)));
}

function itemEdits(items: readonly ListItem[], change: Change<ListItem>): WireEdit[] {
  const { item, id } = change;
  const { place, pointer, source } = item;
  if (change.drop) return [{ place, edit: { op: "remove", pointer } }];
  const copies = (source.idCopies ?? []).flatMap((idKey) => idEdits({ item: { ...item, idKey }, id }));
  const edits = editsAt(place, [...idEdits(change), ...contentEdits(change), ...copies]);
  return change.addOutput ? [...edits, addedOutput(items, change)] : edits;
}

/** It goes after the call's whole response, since parallel calls come before their outputs. */
function addedOutput(items: readonly ListItem[], { item, callId }: Change<ListItem>): WireEdit {
  let last = item;
  for (let next = items[item.index + 1]; next?.response === item.response; next = items[next.index + 1]) last = next;
  const value = { type: `${item.type}_output`, call_id: callId ?? item.callId, output: UNKNOWN_RESULT };
  return { place: last.place, edit: { op: "insertAfter", pointer: last.pointer, value } };
}
