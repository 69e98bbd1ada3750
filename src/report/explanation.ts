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
    ...(rules.length > 0 ? ["Rules that can be behind it"] : []),
    ...rules.flatMap((name) => wrap(`${name}: ${ruleNamed(name)?.summary}`, "  ", width)),
    ...(rules.length > 0 ? [""] : []),
    "Cure",
    ...wrap(`${cure.replaceAll("`", "")}.`, "  ", width),
    "",
  ]);
  return toText([...lines, ...reviveLines(program)]);
}

const reviveLines = (program: string): string[] => [
  "To find the session and get it working again:",
  `  ${program} revive`,
];

export function unknownErrorText(program: string, width: number): string {
  const text =
    "That is no rule and no known error. It may still be about the session's history, and revive needs no known cause.";
  return toText([
    ...wrap(text, "", width),
    "",
    ...reviveLines(program),
    "If the agent did not store the error, pass it with --error.",
  ]);
}
