// Relates the error that a session recorded to what is wrong with its replay now.

import type { ReplayItem } from "../model/item.ts";
import type { Finding, RefusalReport } from "../model/report.ts";
import { withheldLongIds } from "../plan/evidence.ts";
import { inputIndexes } from "../plan/findings.ts";
import type { ReplayPlan } from "../plan/plan.ts";
import { unexplainedSuspect } from "../rules/recorded-refusal.ts";
import type { Refusal } from "../rules/refusal.ts";
import type { RuleName } from "../rules/rule.ts";
import type { Policy } from "./options.ts";
import type { SessionPlan } from "./plan-session.ts";
import type { Locate } from "./positions.ts";

export interface Diagnosis {
  /** Unset if the refusal is stale. */
  refusal?: RefusalReport;
  finding?: Finding;
  /** Whether the plan, being a strip, leaves nothing that the refusal could be about. */
  isCured?: boolean;
  note?: string;
}

/** Hosts add a few items of their own, so an index is trusted only where it meets a fault, or nearly meets the first. */
const INDEX_SLACK = 2;

function refusedItem({ replay }: ReplayPlan, refusal: Refusal, faulty: readonly ReplayItem[]): ReplayItem | undefined {
  const { namedId, inputIndex } = refusal;
  const named = namedId === undefined ? undefined : [...faulty, ...replay.items].find(({ id }) => id === namedId);
  if (named || inputIndex === undefined) return named;
  const indexes = inputIndexes(replay.items);
  const distance = (item: ReplayItem): number =>
    inputIndex - (replay.leadingItems ?? 0) - (indexes[item.index] ?? Number.NaN);
  const [first] = faulty;
  const exact = replay.leadingItems === undefined ? undefined : faulty.find((item) => distance(item) === 0);
  return exact ?? (first && Math.abs(distance(first)) <= INDEX_SLACK ? first : undefined);
}

export function diagnose(
  { session, refusal, replays: [plan] }: SessionPlan,
  policy: Policy,
  locate: Locate,
): Diagnosis {
  if (!session.lastError || !refusal || !plan) return {};
  const { fault } = refusal;
  const position = locate(session.lastError.place, "");
  // Of the warnings, only IDs that older hosts make up can be what was refused.
  const matching = plan.problems.filter(
    ({ rule, severity, item }) =>
      fault.rules.includes(rule) && (severity === "error" || (item.quirks.sharesFallbackId && fault.name !== "opaque")),
  );
  const rules = new Set<RuleName>(matching.map(({ rule }) => rule));
  const diagnosis: Diagnosis = {};

  const suspectAfter = plan.outcome.suspect;
  const suspect = policy.strips ? unexplainedSuspect(plan.replay.items, refusal) : suspectAfter;
  if (suspect && !policy.skipRules?.includes("recorded-refusal")) {
    const advice =
      fault.advice ?? (suspect.type === "item_reference" ? "nothing offline cures a reference" : undefined);
    const message = `refused: ${fault.title}; ${advice ?? "run strip"}`;
    diagnosis.finding = {
      rule: "recorded-refusal",
      severity: "error",
      message,
      ...position,
      pointer: "",
      fix: null,
      fixed: false,
    };
    if (!advice) diagnosis.finding.cure = "strip";
    diagnosis.isCured = !suspectAfter;
    rules.add("recorded-refusal");
  }
  if (rules.size === 0) {
    const note =
      "The last turn was refused with no reason, and nothing here explains it. Try again; if it is still refused, run strip.";
    if (fault.name === "opaque") return { note };
    const isDoubtful = withheldLongIds(plan.replay.items, refusal).length > 0;
    return isDoubtful
      ? {
          note: "The last turn was refused over a long ID, which a repair may have cured. If it is still refused, run strip.",
        }
      : {};
  }

  diagnosis.refusal = { ...position, rules: [...rules] };
  if (refusal.inputIndex !== undefined) diagnosis.refusal.inputIndex = refusal.inputIndex;
  const item = fault.advice
    ? suspect
    : refusedItem(
        plan,
        refusal,
        matching.map((problem) => problem.item),
      );
  if (item) diagnosis.refusal.item = locate(item.place, item.pointer);
  return diagnosis;
}
