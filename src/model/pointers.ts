import type { ReplayItem } from "./item.ts";

export type Field = "id" | "callId" | "item";

/** In JSONL the same few pointers recur on every line, so a long session's findings and edits share one copy. */
const shared = new Map<string, string>();
const MAX_SHARED = 256;

export function memberPointer({ pointer }: ReplayItem, key: string): string {
  const joined = `${pointer}/${key}`;
  if (shared.size < MAX_SHARED && !shared.has(joined)) shared.set(joined, joined);
  return shared.get(joined) ?? joined;
}

export function fieldPointer(item: ReplayItem, field: Field): string {
  return field === "item" ? item.pointer : memberPointer(item, field === "id" ? item.idKey : item.callIdKey);
}
