import { connectionBoundId } from "./connection-bound-id.ts";
import { damagedLine } from "./damaged-line.ts";
import { damagedReasoning } from "./damaged-reasoning.ts";
import { danglingReasoning } from "./dangling-reasoning.ts";
import { duplicateId } from "./duplicate-id.ts";
import { invalidCallId } from "./invalid-call-id.ts";
import { invalidItemId } from "./invalid-item-id.ts";
import { missingOutput } from "./missing-output.ts";
import { orphanOutput } from "./orphan-output.ts";
import { overlongItemId } from "./overlong-item-id.ts";
import { recordedRefusal } from "./recorded-refusal.ts";
import type { Rule, RuleInfo } from "./rule.ts";
import { unsafeReasoningId } from "./unsafe-reasoning-id.ts";

/** In the order of repair: items are dropped first, and repeats are told apart before equal IDs get equal hashes. */
export const REPLAY_RULES: readonly Rule[] = [
  unsafeReasoningId,
  damagedReasoning,
  orphanOutput,
  danglingReasoning,
  duplicateId,
  overlongItemId,
  connectionBoundId,
  invalidItemId,
  invalidCallId,
  missingOutput,
];

export const ALL_RULES: readonly RuleInfo[] = [...REPLAY_RULES, damagedLine, recordedRefusal];

export function ruleNamed(name: string): RuleInfo | undefined {
  return ALL_RULES.find((rule) => rule.name === name);
}
