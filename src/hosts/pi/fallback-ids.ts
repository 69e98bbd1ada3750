// Older hosts send every text that has no usable signature as `msg_<index of its message>`.
import { createItem } from "../../replay/item.ts";
import type { Dialect } from "./dialect.ts";
import type { Entry, Model, PiSource } from "./entry.ts";

export function markFallbackClashes(
  replayed: ReadonlyMap<Entry, Entry>,
  dialect: Dialect,
  modelInUse: Model | undefined,
): void {
  if (dialect.fallbackClashes === "none") return;
  for (const [message, entry] of replayed) {
    if (!message.isResponses) continue;
    const texts = entry.items.filter(({ source }) => source.form === "text" || source.form === "bare-text");
    if (message.model?.provider === modelInUse?.provider && message.model?.name === modelInUse?.name) {
      for (const text of texts.filter(({ id }) => id === undefined).slice(1)) text.sharesFallbackId = "always";
    } else if (dialect.fallbackClashes === "texts-and-thinking") {
      // Another model gets the thinking as one more unsigned text.
      for (const pointer of entry.thinkingPointers?.slice(texts.length > 0 ? 0 : 1) ?? []) {
        const fields = { type: "message", place: entry.ref, pointer, endpoint: "other", exposure: "dormant" } as const;
        entry.items.push(
          createItem<PiSource>(
            { ...fields, sharesFallbackId: "after-model-switch" },
            { entry, form: "thinking-as-text" },
          ),
        );
      }
    }
  }
}
