import { deriveId } from "./ids.ts";
import type { ReplayItem } from "./item.ts";
import { typeInfo } from "./item-types.ts";

/** A repair in terms of the replay. Each host turns it into edits of its own store. */
export interface Change<Item extends ReplayItem = ReplayItem> {
  item: Item;
  /** Take the item out of the replay. */
  drop?: boolean;
  /** `null` removes the ID. */
  id?: string | null;
  callId?: string;
  /** Give this call an output that says that its result is unknown. */
  addOutput?: boolean;
}

export const UNKNOWN_RESULT = "No result was recorded.";

/** Replaces the item's ID in the preferred way if its store allows that, else in the other, else not at all. */
export function replaceId(item: ReplayItem, preferred: "rewrite" | "remove", salt = ""): Change | undefined {
  const { prefix } = typeInfo(item.type);
  if (item.idEdit === "none") return undefined;
  const rewrites = item.idEdit === "rewrite" || (item.idEdit === "either" && preferred === "rewrite");
  if (!rewrites || !prefix) return { item, id: null };
  const old = typeof item.id === "string" && item.id !== "" ? item.id : `#${item.index}`;
  return { item, id: deriveId(prefix, old + salt) };
}
