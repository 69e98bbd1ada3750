import { StoreError } from "../common/errors.ts";
import { replaceId } from "../model/change.ts";
import { isDerivedId } from "../model/ids.ts";
import { hasId, isLive, ownsId, type ReplayItem } from "../model/item.ts";
import { isCompactionType, isReasoning } from "../model/item-types.ts";
import type { Safety } from "../rules/rule.ts";
import type { Policy } from "../scan/options.ts";
import type { Cause, Draft } from "./draft.ts";
import { activeRules } from "./problems.ts";

const MAX_PASSES = 10;

export function allows(policy: Policy, safety: Safety | undefined): boolean {
  return safety === "safe" || (safety === "unsafe" && policy.unsafeFixes === true);
}

/** Applies every allowed repair, and those that they make necessary, until the rules find nothing more to repair. */
export function settle(draft: Draft, policy: Policy): void {
  for (let pass = 0; pass < MAX_PASSES; pass += 1) {
    const stepsBefore = draft.steps.length;
    for (const rule of activeRules(policy)) {
      for (const { item, fix } of rule.check(draft.view)) {
        if (!fix || !allows(policy, fix.safety)) continue;
        for (const change of fix.changes) draft.apply(change, { rule: rule.name, index: item.index });
      }
    }
    for (const { item, cause } of boundFollowers(draft)) {
      const change = replaceId(item, draft.original.followerIds);
      if (change) draft.apply(change, cause);
    }
    if (draft.steps.length === stepsBefore) return;
  }
  throw new StoreError("the repairs do not settle; this is a bug in copilot-replay-repair");
}

/**
 * Items that still have a server-issued ID although the reasoning before them was dropped.
 * A server that knows such an ID demands that reasoning.
 */
export function boundFollowers(draft: Draft): { item: ReplayItem; cause: Cause }[] {
  const causes = new Map<number, Cause>();
  for (const { drop, item, rule, causeIndex } of draft.steps)
    if (drop) causes.set(item.index, { rule, index: causeIndex });
  const followers: { item: ReplayItem; cause: Cause }[] = [];
  let response: number | undefined;
  let kept: ReplayItem | undefined;
  let cause: Cause | undefined;
  for (const item of causes.size > 0 ? draft.items : []) {
    if (item.response !== response) [response, kept, cause] = [item.response, undefined, undefined];
    if (isReasoning(item)) {
      const dropCause = causes.get(item.index);
      if (!dropCause) kept = item;
      // A dropped copy leaves its followers with the first.
      cause = dropCause && !(kept && hasId(kept) && kept.id === item.id) ? dropCause : undefined;
    } else if (cause && hasServerId(item)) followers.push({ item, cause });
  }
  return followers;
}

function hasServerId(item: ReplayItem): boolean {
  const canBeSent = isLive(item.exposure) && isLive(item.idExposure) && !item.isForeign;
  return canBeSent && hasId(item) && ownsId(item) && !isDerivedId(item.id) && !isCompactionType(item.type);
}
