import { type Change, replaceId } from "../model/change.ts";
import { deriveId } from "../model/ids.ts";
import { isLive, ownsId, type ReplayItem } from "../model/item.ts";
import { isCall, isReasoning, typeLabel } from "../model/item-types.ts";
import { repeatedIds } from "../model/metrics.ts";
import { type Fix, type Problem, problem, type Rule, safeFix } from "./rule.ts";
import type { View } from "./view.ts";

function fixFor(view: View, item: ReplayItem, first: ReplayItem, occurrence: number): Fix | undefined {
  if (isReasoning(item)) return safeFix({ item, drop: true });
  const sharesCallId = isCall(item) && item.callId === first.callId;
  const isStoredTwice = sharesCallId && item.response === first.response && view.outputsOf(item).length === 0;
  const saysTheSame = item.quirks.callDigest !== undefined && item.quirks.callDigest === first.quirks.callDigest;
  if (isStoredTwice && saysTheSame) return safeFix({ item, drop: true });

  const salt = view.replay.saltOf?.(item) ?? `#${occurrence}`;
  const newId = replaceId(item, view.replay.followerIds, salt);
  if (!newId && ownsId(item)) return undefined;
  const changes: Change[] = newId ? [newId] : [];
  // In a fragment the output may be elsewhere, and could not follow.
  if (sharesCallId && !view.replay.isFragment)
    changes.push(...(view.renameCall(item, deriveId("call", `${item.callId}${salt}`)) ?? []));
  return { safety: "safe", changes };
}

function fallbackClash(view: View, item: ReplayItem): Problem {
  const clash = { item, field: "item", severity: "warning" } as const;
  if (item.quirks.sharesFallbackId === "always") {
    const fix = safeFix({ item, id: deriveId("msg", view.replay.saltOf?.(item) ?? `#${item.index}`) });
    return { ...clash, message: "older hosts give two unsigned texts one ID", fix };
  }
  const fix: Fix = { safety: "unsafe", changes: [{ item, drop: true }] };
  return { ...clash, message: "older hosts send another model's thinking under its text's ID", fix };
}

export const duplicateId: Rule = {
  name: "duplicate-id",
  summary: "An item ID is used twice in one replay",
  finds:
    "An item ID that an earlier item of the same replay has. As a warning: parts of one message that older hosts would give the same made-up ID.",
  why: "The endpoint refuses a request in which two items have one ID. Relays that emit an item twice, or number items from zero on each turn, cause it.",
  repair:
    "Keeps the first. Later reasoning is dropped, and so is a second, identical copy of a call that has one output; any other item gets a new ID or none. Holding back another model's thinking depends on the next model, so that repair is unsafe.",
  *check(view) {
    const judged = view.sent.filter((item) => !item.isForeign && isLive(item.idExposure));
    const occurrences = new Map<ReplayItem, number>();
    for (const [item, first] of repeatedIds(judged.filter((each) => each.id !== each.quirks.idPrefixOnCallId))) {
      const occurrence = (occurrences.get(first) ?? 1) + 1;
      occurrences.set(first, occurrence);
      const message = `${typeLabel(item.type)} repeats an earlier item's ID`;
      yield problem(item, "id", message, fixFor(view, item, first, occurrence));
    }
    for (const item of view.judged) if (item.quirks.sharesFallbackId && !item.id) yield fallbackClash(view, item);
  },
};
