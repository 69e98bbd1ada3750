import type { Fault } from "../protocols/fault.ts";
import { FAULTS } from "../protocols/refusal.ts";
import { ALL_RULES, ruleNamed } from "../rules/index.ts";
import type { RuleInfo } from "../rules/rule.ts";
import { toText, wrap } from "./layout.ts";

export function ruleList(width: number): string {
  return toText(ALL_RULES.flatMap(({ name, summary }) => [name, ...wrap(summary, "  ", width)]));
}

export function ruleText({ name, summary, finds, why, repair }: RuleInfo, width: number): string {
  const errors = FAULTS.filter(({ rules }) => rules.includes(name)).flatMap(({ errorText }) =>
    wrap(errorText, "  ", width),
  );
  const sections = Object.entries({ Finds: finds, "Why it matters": why, Repair: repair });
  return toText([
    ...wrap(`${name}: ${summary}`, "", width),
    ...sections.flatMap(([heading, text]) => ["", heading, ...wrap(text, "  ", width)]),
    "",
    "Errors that it can be behind",
    ...errors,
  ]);
}

export function faultsText(faults: readonly Fault[], program: string, width: number): string {
  const lines = faults.flatMap(({ title, rules, cure }) => [
    title,
    "",
    "Rules that can be behind it",
    ...rules.flatMap((name) => wrap(`${name}: ${ruleNamed(name)?.summary}`, "  ", width)),
    "",
    "Cure",
    ...wrap(`${cure.replaceAll("`", "")}.`, "  ", width),
    "",
  ]);
  return toText([...lines, "To find the session and see which rule it is:", `  ${program} scan`]);
}
