import { isCall, typeInfo, typeLabel } from "../model/item-types.ts";
import { type Fix, problem, type Rule } from "./rule.ts";

/** The outputs of other calls have required fields that cannot be made up. */
const TAKES_TEXT_OUTPUT = new Set(["function_call", "custom_tool_call"]);

export const missingOutput: Rule = {
  name: "missing-output",
  summary: "A tool call has no output",
  finds:
    "A call with no output, after which the conversation goes on. A turn that is still pending is no finding, nor is a gap that the host fills by itself.",
  why: "A kill or cancel during a tool run leaves the call unanswered, and the endpoint refuses that.",
  repair: "Unsafe, because it invents content: adds an output saying that no result was recorded.",
  *check(view) {
    if (view.replay.isFragment) return;
    const pendingResponse = view.sent.findLast((item) => !typeInfo(item.type).output)?.response;
    for (const item of view.sent) {
      if (!isCall(item) || item.isForeign || item.needsNoOutput) continue;
      if (item.response === pendingResponse || view.isAnswered(item)) continue;
      const fix: Fix = { safety: "unsafe", changes: [{ item, addOutput: true }] };
      const canFix = view.replay.canAddOutputs && TAKES_TEXT_OUTPUT.has(item.type);
      yield problem(item, "item", `${typeLabel(item.type)} has no output`, canFix ? fix : undefined);
    }
  },
};
