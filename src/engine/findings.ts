// Words a replay's plan as findings and edits.
import type { Change } from "../replay/change.ts";
import type { ReplayItem } from "../replay/item.ts";
import { typeLabel } from "../replay/item-types.ts";
import type { Step } from "./draft.ts";
import type { ReplayPlan } from "./plan.ts";
import type { Locate } from "./positions.ts";
import type { Edit, Finding } from "./result.ts";

export interface ReplayFindings {
  findings: Finding[];
  /** Those that the plan repairs. */
  repairable: Finding[];
  otherEdits: Edit[];
}

export function fieldPointer(item: ReplayItem, field: "id" | "callId" | "item"): string {
  return field === "item" ? item.pointer : `${item.pointer}/${field === "id" ? item.idKey : item.callIdKey}`;
}

/** By item index: the place in the request, or -1. */
export function inputIndexes(items: readonly ReplayItem[]): number[] {
  let next = 0;
  return items.map(({ exposure }) => (exposure === "sent" ? next++ : -1));
}

function actionOf({ item, drop, id, callId }: Change): [action: string, field: "id" | "callId" | "item"] {
  const type = typeLabel(item.type);
  if (drop)
    return [item.sharesFallbackId ? "mark the thinking as redacted" : `take the ${type} out of the replay`, "item"];
  if (id === null) return [`remove the ${type} ID`, "id"];
  if (id !== undefined) return [`set the ${type} ID to ${id}`, "id"];
  if (callId === undefined) return ["add an output saying that no result was recorded", "item"];
  // A relink sets the call's own stored ID, which is not ours to show.
  return [callId === item.callId ? "give the output its call's ID" : `set the ${type} call_id to ${callId}`, "callId"];
}

export function describeReplay(
  { replay, problems, draft, remaining }: ReplayPlan,
  locate: Locate,
  listsEdits: boolean,
): ReplayFindings {
  const editOf = ({ change }: Step): Edit => {
    const [action, field] = actionOf(change);
    const pointer = fieldPointer(change.item, field);
    return { action, ...locate(change.item.place, pointer), pointer };
  };
  const stepsByItem = new Map<number, Step[]>();
  for (const step of draft.steps)
    stepsByItem.set(step.cause.index, (stepsByItem.get(step.cause.index) ?? []).concat(step));
  const left = new Set(remaining.map(({ rule, item }) => `${rule} ${item.index}`));
  const indexes = problems.length > 0 ? inputIndexes(replay.items) : [];
  const described = new Set<Step>();
  const repairable: Finding[] = [];

  const findings = problems.map(({ rule, severity, message, item, field, fix }) => {
    const pointer = fieldPointer(item, field);
    const finding: Finding = {
      rule,
      severity,
      message,
      ...locate(item.place, pointer),
      pointer,
      fix: fix?.safety ?? null,
      fixed: false,
    };
    const inputIndex = indexes[item.index] ?? -1;
    if (inputIndex !== -1) finding.inputIndex = inputIndex;
    const steps = stepsByItem.get(item.index)?.filter(({ cause }) => cause.rule === rule) ?? [];
    for (const step of steps) described.add(step);
    if (steps.length > (listsEdits ? 0 : 1)) finding.edits = steps.map(editOf);
    if (!left.has(`${rule} ${item.index}`)) repairable.push(finding);
    return finding;
  });
  return {
    findings,
    repairable,
    otherEdits: listsEdits ? draft.steps.filter((step) => !described.has(step)).map(editOf) : [],
  };
}
