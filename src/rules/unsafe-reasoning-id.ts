import { hasId, isOverlong, isReasoning, type ReplayItem } from "../model/item.ts";
import { problem, type Rule, safeFix } from "./rule.ts";

function faultOf(item: ReplayItem): string | undefined {
  if (!hasId(item)) return item.endpoint === "copilot" && !item.facts.isIdOptional ? "is missing" : undefined;
  if (typeof item.id !== "string") return "is not a string";
  if (item.id === "") return "is empty";
  return isOverlong(item.id) ? `has ${item.id.length} characters` : undefined;
}

export const unsafeReasoningId: Rule = {
  name: "unsafe-reasoning-id",
  summary: "A reasoning item has an ID that the endpoint can refuse",
  finds:
    "Reasoning whose ID is over 64 characters, empty, not a string or, for Copilot only, missing. Any string of 1 to 64 characters is valid, + / = included.",
  why: "Copilot issues IDs of about 400 characters and at times refuses them when they come back. The whole history is sent on every turn, so one such item fails all later turns.",
  repair:
    "Drops the item; its ID cannot be rewritten, because the ciphertext is tied to it. The rest of that response then loses its server-issued IDs, or the endpoint would ask for the reasoning. The model no longer sees that turn's hidden reasoning.",
  *check(view) {
    for (const item of view.idBearers) {
      const fault = isReasoning(item) && item.ciphertext !== "unreadable" && faultOf(item);
      if (fault) yield problem(item, "id", `reasoning ID ${fault}`, safeFix(view.dropReasoning(item)));
    }
  },
};
