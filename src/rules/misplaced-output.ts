import { isOutput, type ReplayItem } from "../model/item.ts";
import { type Fix, problem, type Rule, safeFix } from "./rule.ts";
import type { View } from "./view.ts";

function removal({ replay }: View, copy: ReplayItem, first: ReplayItem): Fix | undefined {
  if (replay.orphanRepair === "none") return undefined;
  const isSame = copy.facts.digest !== undefined && copy.facts.digest === first.facts.digest;
  return {
    safety: isSame || replay.orphanRepair === "keep" ? "safe" : "unsafe",
    changes: [{ item: copy, drop: true }],
  };
}

export const misplacedOutput: Rule = {
  name: "misplaced-output",
  summary: "A tool output does not directly follow its call",
  finds:
    "On Messages and Chat Completions: an output that exists, but has a message between it and its call's response; or a second output for one call.",
  why: "These endpoints want a response's outputs at once, and one each. A message typed while tools ran can land between them, and some hosts then make a result up and send the real one too.",
  repair:
    "Moves the output to directly after its call's response. A second output is taken out of the replay, which is unsafe if it differs and the store cannot keep its text.",
  *check(view) {
    if (!view.judgesPairing || !view.demands?.needsAdjacentOutputs) return;
    /** For each response, the last of its items and of the outputs that are in place. */
    const ends = new Map<number, ReplayItem>();
    const firstOutputs = new Map<ReplayItem, ReplayItem>();
    let openResponse: number | undefined;
    for (const item of view.sent) {
      const call = isOutput(item) ? view.callOf(item) : undefined;
      if (!isOutput(item)) {
        openResponse = item.isModelOutput ? item.response : undefined;
        ends.set(item.response, item);
      }
      if (call?.exposure !== "sent") continue;
      const first = firstOutputs.get(call);
      if (first) yield problem(item, "item", "second output for one call", removal(view, item, first));
      else if (call.response === openResponse) ends.set(call.response, item);
      else if (!item.facts.isMoved)
        yield problem(
          item,
          "item",
          "a message stands between the output and its call",
          safeFix({ item, moveAfter: ends.get(call.response) }),
        );
      if (!first) firstOutputs.set(call, item);
    }
  },
};
