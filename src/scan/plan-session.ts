import type { StoredReplay, StoredSession } from "../hosts/host.ts";
import { type Metrics, measure, sumMetrics } from "../model/metrics.ts";
import { changesOf } from "../plan/draft.ts";
import { planReplay, type ReplayPlan } from "../plan/plan.ts";
import { allows } from "../plan/settle.ts";
import { LINE_DAMAGE } from "../rules/damaged-line.ts";
import { parseRefusal, type Refusal } from "../rules/refusal.ts";
import type { Safety } from "../rules/rule.ts";
import type { StoreEdit } from "../storage/record.ts";
import { mendKeepsOffsets } from "../storage/rewrite.ts";
import type { Damage } from "../storage/salvage.ts";
import type { Policy } from "./options.ts";

export interface DamagePlan {
  damage: Damage;
  fix: Safety | undefined;
  isMended: boolean;
}

export interface SessionPlan {
  session: StoredSession;
  refusal: Refusal | undefined;
  replays: ReplayPlan<StoredReplay>[];
  damages: DamagePlan[];
}

export function planSession(session: StoredSession, policy: Policy): SessionPlan {
  const refusal = session.lastError && parseRefusal(session.lastError.text);
  const isReadOnly = session.readOnlyReason !== undefined;
  const damages = (policy.skipRules?.includes("damaged-line") ? [] : (session.damages ?? [])).map((damage) => {
    const canMend = !isReadOnly && (!session.keepsOffsets || mendKeepsOffsets(damage));
    const fix = canMend ? LINE_DAMAGE[damage.kind].safety : undefined;
    return { damage, fix, isMended: allows(policy, fix) };
  });
  return {
    session,
    refusal,
    damages,
    replays: session.replays.map((replay) => planReplay(replay, policy, refusal, isReadOnly)),
  };
}

export function changesAnything({ replays, damages }: SessionPlan): boolean {
  return replays.some(({ steps }) => steps.length > 0) || damages.some(({ isMended }) => isMended);
}

/** The writer merges those that are about one record. */
export function* recordEditsOf({ replays }: SessionPlan): Iterable<StoreEdit> {
  for (const { replay, steps } of replays) if (steps.length > 0) yield* replay.editsFor(changesOf(steps));
}

export function pendingIdsOf({ replays }: SessionPlan): string[] {
  return [...new Set(replays.flatMap(({ outcome }) => outcome.pendingIds))].filter(Boolean);
}

export function metricsOf({ replays }: SessionPlan): Metrics {
  return sumMetrics(replays.map(({ replay }) => measure(replay)));
}
