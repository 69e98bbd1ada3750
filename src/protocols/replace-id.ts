import type { Change } from "../model/change.ts";
import { deriveId } from "../model/ids.ts";
import type { ReplayItem } from "../model/item.ts";
import { typeOf } from "./index.ts";

/** What an item's new ID is hashed from: its old one, or its position if it has none. */
export const idSeed = ({ id, index }: ReplayItem): string => (typeof id === "string" && id !== "" ? id : `#${index}`);

/** Replaces the item's ID in the preferred way if its store allows that, else in the other, else not at all. */
export function replaceId(item: ReplayItem, preferred: "rewrite" | "remove", seed = idSeed(item)): Change | undefined {
  const { prefix } = typeOf(item);
  if (item.idEdit === "none") return undefined;
  const rewrites = item.idEdit === "rewrite" || (item.idEdit === "either" && preferred === "rewrite");
  return { item, id: rewrites && prefix ? deriveId(prefix, seed) : null };
}
