// A RunState repeats each item in many places, keys approvals by call ID, and refers to items by position.

import { type JsonEdit, setOrRemove } from "../../json/edit.ts";
import { elementsOf, fieldsOf, type JsonObject } from "../../json/value.ts";
import { type JsonNode, pointerOf, walk } from "../../json/walk.ts";
import type { Change } from "../../model/change.ts";
import { idEdits } from "../../protocols/responses/edits.ts";
import type { ListItem } from "../../protocols/responses/item-list.ts";

const POSITION_KEYS = new Set([
  "generatedItemStartIndex",
  "generatedItemEndIndexExclusive",
  "generatedItemIndex",
  "currentTurnPersistedItemCount",
]);
const CONVERSATION_KEYS = new Set(["text", "output", "content", "arguments", "name", "type", "role"]);

const isApplicationData = ({ key, parent }: JsonNode): boolean => key === "context" && parent?.key === "context";

/** Old IDs that can be replaced wherever they stand, because every item that has one agrees on the new one. */
function unanimous(
  items: readonly ListItem[],
  changes: readonly Change<ListItem>[],
  field: "id" | "callId",
): Map<unknown, string | null> {
  const changeOf = new Map(changes.map((change) => [change.item, change]));
  const verdicts = new Map<unknown, string | null | undefined>();
  for (const item of items) {
    const next = changeOf.get(item)?.[field];
    const old = item[field];
    if (typeof old === "string" && old !== "")
      verdicts.set(old, verdicts.has(old) && verdicts.get(old) !== next ? undefined : next);
  }
  return new Map([...verdicts].flatMap(([old, next]) => (next === undefined ? [] : [[old, next] as const])));
}

export function runStateEdits(
  state: JsonObject,
  items: readonly ListItem[],
  changes: readonly Change<ListItem>[],
): JsonEdit[] {
  const dropped = changes.filter(({ drop }) => drop).map(({ item }) => item);
  const edits = changes.flatMap((change): JsonEdit[] =>
    change.drop ? [{ op: "remove", pointer: change.item.pointer.replace(/\/rawItem$/, "") }] : idEdits(change),
  );

  const generated = dropped.filter(({ pointer }) => pointer.startsWith("/generatedItems/"));
  const droppedPositions = generated.map(({ pointer }) => Number(pointer.split("/")[2]));
  const droppedIds = new Set(generated.map(({ id }) => id));
  for (const [index, entry] of elementsOf(fieldsOf(state.lastProcessedResponse).newItems).entries()) {
    const { type, id } = fieldsOf(fieldsOf(entry).rawItem);
    if (type === "reasoning" && droppedIds.has(id))
      edits.push({ op: "remove", pointer: `/lastProcessedResponse/newItems/${index}` });
  }

  const newIds = unanimous(items, changes, "id");
  const newCallIds = unanimous(items, changes, "callId");
  const callIds = new Set(items.map(({ callId }) => callId));
  for (const node of walk(state, (each) => !isApplicationData(each))) {
    const { key, value, parent } = node;
    const newKey = !Array.isArray(parent?.value) && newCallIds.get(key);
    if (newKey) edits.push({ op: "renameKey", pointer: pointerOf(node), key: newKey });
    const newValue =
      key === "id" && newIds.has(value)
        ? newIds.get(value)
        : ((callIds.has(value) ? newCallIds : newIds).get(value) ?? undefined);
    if (newValue !== undefined && !CONVERSATION_KEYS.has(key)) edits.push(setOrRemove(pointerOf(node), newValue));
    if (typeof value === "number" && (POSITION_KEYS.has(key) || parent?.key === "interruptionGeneratedItemIndexes")) {
      const shift = droppedPositions.filter((position) => position < value).length;
      if (shift > 0) edits.push({ op: "set", pointer: pointerOf(node), value: value - shift });
    }
  }
  return edits;
}
