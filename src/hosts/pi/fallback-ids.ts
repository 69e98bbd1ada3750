// Older hosts send every text that has no usable signature as `msg_<index of its message>`.
import { addFacts, createItem } from "../../model/item.ts";
import { blockPointer, contentPointer } from "./content.ts";
import type { Dialect } from "./dialect.ts";
import { type Entry, type Model, piSource, speaksResponses } from "./entry.ts";

export function markFallbackClashes(replayed: readonly Entry[], dialect: Dialect, modelInUse: Model | undefined): void {
  if (dialect.fallbackClashes === "none") return;
  for (const entry of replayed) {
    const message = entry.kind === "content-edit" ? entry.refersTo : entry;
    if (!speaksResponses(message)) continue;
    const texts = entry.items.filter(({ source }) => source.form === "text" || source.form === "bare-text");
    if (message?.model?.provider === modelInUse?.provider && message?.model?.name === modelInUse?.name) {
      for (const text of texts.filter(({ id }) => id === undefined).slice(1))
        addFacts(text, { sharesFallbackId: "always" });
    } else {
      // Another model gets the thinking as one more unsigned text.
      for (const index of entry.thinkingBlocks?.slice(texts.length > 0 ? 0 : 1) ?? []) {
        const fields = {
          kind: "text",
          protocol: "responses",
          isModelOutput: false,
          place: entry.ref,
          pointer: blockPointer(contentPointer(entry), index),
          endpoint: "other",
          exposure: "dormant",
        } as const;
        entry.items = entry.items.concat(
          createItem(
            { ...fields, facts: { sharesFallbackId: "after-model-switch" } },
            piSource(entry, "thinking-as-text"),
          ),
        );
      }
    }
  }
}
