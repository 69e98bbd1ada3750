import { requestTraits } from "../hosts/raw/containers.ts";
import { listItems, listReplay } from "../hosts/raw/item-list.ts";
import { editValue } from "../json/edit-value.ts";
import { isObject } from "../json/value.ts";
import type { Metrics } from "../model/metrics.ts";
import type { ReplayTraits } from "../model/replay.ts";
import type { Finding } from "../model/report.ts";
import { changesOf } from "../plan/draft.ts";
import { describeReplay } from "../plan/findings.ts";
import { planReplay } from "../plan/plan.ts";
import { checkRuleOptions, type RuleOptions } from "../plan/policy.ts";
import { measure } from "../rules/measure.ts";
import type { RecordRef } from "../storage/record.ts";

export interface SanitizeOptions extends RuleOptions {
  /** Called with each finding. `fixed` is false for those that no safe repair cures. */
  onFinding?: ((finding: Finding) => void) | undefined;
}

const IN_MEMORY: RecordRef = { path: "", start: 0, end: 0, eolLength: 0 };

function sanitized<Root>(
  root: Root,
  items: readonly unknown[],
  pointer: string,
  traits: Partial<ReplayTraits>,
  options: SanitizeOptions,
): Root {
  checkRuleOptions(options);
  const replay = listReplay(listItems(items, IN_MEMORY, pointer, { keepsText: false }), traits);
  const plan = planReplay(replay, { target: options.target, skipRules: options.skipRules });
  if (options.onFinding) {
    const { findings, repairable } = describeReplay(plan, () => ({}), "dry-run");
    for (const finding of repairable) finding.fixed = true;
    for (const finding of findings) options.onFinding(finding);
  }
  const edits = [...replay.editsFor(changesOf(plan.steps))].flatMap((edit) => ("edits" in edit && edit.edits) || []);
  return editValue(root, edits) as Root;
}

/** The items after every safe repair, in a new array. The input is not changed, and untouched items are shared. */
export function sanitizeInput<Item>(items: readonly Item[], options: SanitizeOptions = {}): Item[] {
  return sanitized([...items], items, "", {}, options);
}

/** The request body with its `input` array sanitized. If there is nothing to repair, the very same object. */
export function sanitizePayload<Body>(body: Body, options: SanitizeOptions = {}): Body {
  return isObject(body) && Array.isArray(body.input)
    ? sanitized(body, body.input, "/input", requestTraits(body), options)
    : body;
}

/** The seven metrics of an `input` array. */
export function probe(items: readonly unknown[]): Metrics {
  return measure(listReplay(listItems(items, IN_MEMORY, "", { keepsText: false })));
}
