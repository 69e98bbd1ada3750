import type { Replay } from "../replay/item.ts";
import type { Refusal } from "../rules/refusal.ts";
import type { Problem, RuleName } from "../rules/rule.ts";
import { View } from "../rules/view.ts";
import { Draft } from "./draft.ts";
import { applyEvidence, exposeWithheldIds } from "./evidence.ts";
import type { Policy } from "./options.ts";
import { activeRules, settle } from "./settle.ts";
import { stripDraft } from "./strip.ts";

export interface RuleProblem extends Problem {
  rule: RuleName;
}

export interface ReplayPlan<Stored extends Replay = Replay> {
  replay: Stored;
  /** As found, in replay order. */
  problems: RuleProblem[];
  /** The replay after the allowed repairs, and what is still wrong with that. */
  draft: Draft;
  remaining: RuleProblem[];
}

function problemsIn(view: View, policy: Policy): RuleProblem[] {
  return activeRules(policy)
    .flatMap((rule) => Array.from(rule.check(view), (problem) => Object.assign(problem, { rule: rule.name })))
    .sort((a, b) => a.item.index - b.item.index);
}

/** Judges a replay and works out its repair. This is the one path for stored sessions and for items in memory. */
export function planReplay<Stored extends Replay>(
  replay: Stored,
  policy: Policy,
  refusal?: Refusal,
  isReadOnly = false,
): ReplayPlan<Stored> {
  const evidence = { target: policy.target, refusal };
  applyEvidence(replay.items, evidence);
  function plan(): ReplayPlan<Stored> {
    const view = new View(replay, evidence);
    const problems = problemsIn(view, policy);
    const draft = new Draft(view);
    if (isReadOnly) for (const problem of problems) problem.fix = undefined;
    if (isReadOnly || (problems.length === 0 && !policy.strips))
      return { replay, problems, draft, remaining: problems };
    if (policy.strips) stripDraft(draft);
    settle(draft, policy);
    return { replay, problems, draft, remaining: problemsIn(draft.view, policy) };
  }
  const first = plan();
  return exposeWithheldIds(replay.items, first.draft.items, refusal) ? plan() : first;
}
