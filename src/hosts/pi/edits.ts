// Lines are never added, removed or reordered, and no entry's id or parentId changes.

import { type JsonEdit, setOrRemove } from "../../json/edit.ts";
import type { Change } from "../../model/change.ts";
import { fieldPointer, memberPointer } from "../../model/pointers.ts";
import { idEdits } from "../../protocols/responses/edits.ts";
import type { RecordEdit } from "../../storage/record.ts";
import { joinToolId, type PiItem, type ToolId } from "./entry.ts";

/** Turns a result into a custom entry, which keeps its text and its place in the tree but is not sent. */
const SET_ASIDE: JsonEdit[] = [
  { op: "set", pointer: "/type", value: "custom" },
  { op: "set", pointer: "/customType", value: "copilot-replay-repair" },
  { op: "renameKey", pointer: "/message", key: "data" },
  { op: "wrap", pointer: "/message", key: "message" },
];

const inEntry = (item: PiItem, edits: JsonEdit[]): RecordEdit => ({ record: item.source.entry.ref, edits });

export function* entryEdits(changes: readonly Change<PiItem>[]): Generator<RecordEdit> {
  const toolChanges = new Map<ToolId, Pick<Change, "id" | "callId">>();
  for (const change of changes) {
    const { item, drop, id, callId } = change;
    const { toolId } = item.source;
    if (drop) yield inEntry(item, dropEdits(item));
    else if (!toolId) yield inEntry(item, textEdits(change).concat(copyEdits(item, change)));
    else {
      // Where a call and its content edit both change, the one that is sent comes first and wins.
      const earlier = toolChanges.get(toolId);
      toolChanges.set(toolId, { id: earlier?.id === undefined ? id : earlier.id, callId: earlier?.callId ?? callId });
    }
  }
  for (const [toolId, change] of toolChanges) {
    const itemId = change.id === undefined ? toolId.itemId : (change.id ?? undefined);
    const value = joinToolId({ callId: change.callId ?? toolId.callId, itemId });
    const isUnchanged = value === joinToolId(toolId);
    for (const item of toolId.holders) {
      if (item.source.form === "raw") yield inEntry(item, idEdits({ item, ...change }));
      else if (!isUnchanged || item.facts.isMislinked)
        yield inEntry(item, [setOrRemove(fieldPointer(item, "callId"), value)].concat(copyEdits(item, change)));
    }
  }
}

function dropEdits(item: PiItem): JsonEdit[] {
  const { source, pointer } = item;
  if (source.form === "tool-result") return SET_ASIDE;
  if (source.form === "thinking-as-text") return [{ op: "set", pointer: `${pointer}/redacted`, value: true }];
  // A thinking block stays, and its text with it: without a signature it is not sent.
  const own =
    source.form === "thinking" ? [fieldPointer(item, "id"), memberPointer(item, "openclawReasoningReplay")] : [pointer];
  return own.concat(source.copies ?? []).map((each) => ({ op: "remove", pointer: each }));
}

function textEdits(change: Change<PiItem>): JsonEdit[] {
  const { item, id } = change;
  const pointer = fieldPointer(item, "id");
  if (item.source.form === "raw") return idEdits(change);
  if (item.source.form === "text")
    return [{ op: "editText", pointer, edits: [{ op: "set", pointer: "/id", value: id }] }];
  return [{ op: "set", pointer, value: item.id === undefined ? JSON.stringify({ v: 1, id }) : id }];
}

function copyEdits({ source }: PiItem, { id, callId }: Pick<Change, "id" | "callId">): JsonEdit[] {
  return (source.copies ?? []).flatMap((pointer) => [
    ...(id === undefined ? [] : [setOrRemove(`${pointer}/id`, id)]),
    ...(callId === undefined ? [] : [setOrRemove(`${pointer}/call_id`, callId)]),
  ]);
}
