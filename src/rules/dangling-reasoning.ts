import { isLive, isReasoning } from "../model/item.ts";
import { bearsItemId } from "../protocols/index.ts";
import { problem, type Rule, safeFix } from "./rule.ts";

export const danglingReasoning: Rule = {
  name: "dangling-reasoning",
  summary: "Nothing follows a reasoning item",
  finds: "Reasoning with an ID that no message or call of the same response follows.",
  why: "A turn that was cut off after its reasoning leaves the item alone, and the endpoint requires its follower.",
  repair: "Drops the item.",
  *check(view) {
    if (view.replay.isFragment) return;
    let followedResponse: number | undefined;
    for (const item of view.sent.toReversed()) {
      if (!isReasoning(item)) followedResponse = item.response;
      else if (item.response !== followedResponse && item.id && isLive(item.idExposure) && bearsItemId(item))
        yield problem(item, "id", "reasoning has no message or call after it", safeFix({ item, drop: true }));
    }
  },
};
