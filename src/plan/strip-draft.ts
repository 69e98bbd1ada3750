import { replaceId } from "../model/change.ts";
import { isDerivedId } from "../model/ids.ts";
import { hasId, ownsId } from "../model/item.ts";
import { isReasoning } from "../model/item-types.ts";
import type { Draft } from "./draft.ts";

/** Drops all reasoning and removes every item ID that the store can do without, whether the host sends them or not. */
export function stripDraft(draft: Draft): void {
  for (const item of draft.original.items) {
    if (item.isForeign || item.exposure === "absent") continue;
    const cause = { rule: "strip", index: item.index } as const;
    if (isReasoning(item)) draft.apply({ item, drop: true }, cause);
    else if (hasId(item) && ownsId(item)) {
      const change = replaceId(item, "remove");
      if (change && !(change.id !== null && isDerivedId(item.id))) draft.apply(change, cause);
    }
  }
}
