// Lines are never added, removed or reordered, and no entry's id or parentId changes.
import type { Change } from "../../replay/change.ts";
import { type JsonEdit, setOrRemove } from "../../storage/json/edit.ts";
import type { RecordEdit } from "../../storage/record.ts";
import { idEdits } from "../responses/wire-item.ts";
import { joinToolId, type PiItem, type ToolId } from "./entry.ts";

/** Turns a result into a custom entry, which keeps its text and its place in the tree but is not sent. */
const SET_ASIDE: JsonEdit[] = [
  { op: "set", pointer: "/type", value: "custom" },
  { op: "set", pointer: "/customType", value: "copilot-replay-repair" },
  { op: "renameKey", pointer: "/message", key: "data" },
  { op: "wrap", pointer: "/message", key: "message" },
];

export function entryEdits(changes: readonly Change<PiItem>[]): RecordEdit[] {
  const edits: RecordEdit[] = [];
  const add = (item: PiItem, list: JsonEdit[]): number => edits.push({ record: item.source.entry.ref, edits: list });
  const toolChanges = new Map<ToolId, Pick<Change, "id" | "callId">>();
  for (const change of changes) {
    const { item, drop, id, callId } = change;
    const { toolId } = item.source;
    if (drop) add(item, dropEdits(item));
    else if (!toolId) add(item, [...textEdits(change), ...copyEdits(item, change)]);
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
      if (item.source.form === "raw") add(item, idEdits({ item, ...change }));
      else if (!isUnchanged || item.isMislinked)
        add(item, [{ op: "set", pointer: `${item.pointer}/${item.callIdKey}`, value }, ...copyEdits(item, change)]);
    }
  }
  return edits;
}

function dropEdits({ source, pointer }: PiItem): JsonEdit[] {
  if (source.form === "tool-result") return SET_ASIDE;
  if (source.form === "thinking-as-text") return [{ op: "set", pointer: `${pointer}/redacted`, value: true }];
  // A thinking block stays, and its text with it: without a signature it is not sent.
  const own = source.form === "thinking" ? `${pointer}/thinkingSignature` : pointer;
  const removals = [own, ...(source.copies ?? [])].map((each): JsonEdit => ({ op: "remove", pointer: each }));
  return removals.concat(source.alsoOnDrop ?? []);
}

function textEdits(change: Change<PiItem>): JsonEdit[] {
  const { item, id } = change;
  const pointer = `${item.pointer}/textSignature`;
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
