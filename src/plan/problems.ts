import { REPLAY_RULES } from "../rules/index.ts";
import type { Problem, Rule, RuleName, Safety } from "../rules/rule.ts";
import type { View } from "../rules/view.ts";
import type { Policy } from "../scan/options.ts";

export interface RuleProblem extends Omit<Problem, "fix"> {
  rule: RuleName;
  /** Only its safety is kept: the changes are worked out again, against the repairs before them. */
  fix: Safety | undefined;
}

export function activeRules({ skipRules = [] }: Policy): Rule[] {
  return REPLAY_RULES.filter(({ name }) => !skipRules.includes(name));
}

/** In replay order. */
export function problemsIn(view: View, policy: Policy): RuleProblem[] {
  const problems: RuleProblem[] = [];
  const messages = new Map<string, string>();
  for (const rule of activeRules(policy)) {
    for (const { item, field, severity, message, fix } of rule.check(view)) {
      // One copy of a message serves a hundred thousand findings.
      if (!messages.has(message)) messages.set(message, message);
      problems.push({
        rule: rule.name,
        item,
        field,
        severity,
        message: messages.get(message) ?? message,
        fix: fix?.safety,
      });
    }
  }
  return problems.sort((a, b) => a.item.index - b.item.index);
}
