import type { Change } from "../model/change.ts";
import type { Exposure, ReplayItem } from "../model/item.ts";
import type { Field } from "../model/pointers.ts";
import type { View } from "./view.ts";

export type RuleName =
  | "unsafe-reasoning-id"
  | "overlong-item-id"
  | "connection-bound-id"
  | "invalid-call-id"
  | "duplicate-id"
  | "orphan-output"
  | "missing-output"
  | "dangling-reasoning"
  | "damaged-reasoning"
  | "invalid-item-id"
  | "damaged-line"
  | "recorded-refusal";

export type Severity = "error" | "warning";

/** `unsafe` removes or invents visible content. */
export type Safety = "safe" | "unsafe";

/** Written once: `explain`, SARIF and the docs all print this. */
export interface RuleInfo {
  name: RuleName;
  summary: string;
  finds: string;
  why: string;
  repair: string;
}

/** Applied whole or not at all. */
export interface Fix {
  safety: Safety;
  changes: Change[];
}

export interface Problem {
  item: ReplayItem;
  field: Field;
  severity: Severity;
  /** Structure only: never an ID, ciphertext or conversation text. */
  message: string;
  fix: Fix | undefined;
}

export interface Rule extends RuleInfo {
  check(view: View): Iterable<Problem>;
}

export function safeFix(change: Change | undefined): Fix | undefined {
  return change && { safety: "safe", changes: [change] };
}

/** An error if the faulty field goes out with the next request; else a warning. */
export function problem(item: ReplayItem, field: Field, message: string, fix: Fix | undefined): Problem {
  const fieldExposure: Exposure = { id: item.idExposure, callId: item.callIdExposure, item: item.exposure }[field];
  const severity = item.exposure === "sent" && fieldExposure === "sent" ? "error" : "warning";
  return { item, field, severity, message, fix };
}
