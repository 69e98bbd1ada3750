// A `context_edit` entry hides an earlier message, or gives other content to send for it.
import { fieldsOf, type JsonObject } from "../../json/value.ts";
import { addFacts } from "../../model/item.ts";
import { blockItems } from "./blocks.ts";
import { contentPointer, type Reader, readContent } from "./content.ts";
import type { Entry, PiItem } from "./entry.ts";
import { asBlock } from "./flaws.ts";

/** A content edit repeats its target's calls, and the same results answer both. */
function shareToolIds(target: Entry, edit: Entry): void {
  for (const item of edit.items) {
    const own = item.source.toolId;
    const shared =
      own &&
      target.items.find(({ source }) => source.toolId?.callId === own.callId && source.toolId.itemId === own.itemId);
    if (!shared?.source.toolId) continue;
    item.source.toolId = shared.source.toolId;
    item.source.toolId.holders.push(item);
  }
}

export function readContentEdit(entry: Entry, value: JsonObject, target: Entry | undefined, reader: Reader): void {
  entry.kind = "content-edit";
  entry.refersTo = target;
  entry.isExcluded = value.replacement === null;
  if (reader.mode.keepsText) entry.replacement = value.replacement;
  if (!target || entry.isExcluded) return;
  const { content } = fieldsOf(value.replacement);
  if (target.kind !== "assistant" || !target.model) {
    entry.content = { kind: target.kind === "result" ? "output" : "prompt" };
    readContent(entry.content, entry, content, contentPointer(entry), reader);
    return;
  }
  entry.items = blockItems(typeof content === "string" ? [asBlock(content)] : content, entry, target.model, reader);
  // A plain string has nowhere to keep a signature.
  if (typeof content === "string") for (const item of entry.items) item.protocol = "unknown";
  shareToolIds(target, entry);
}

/** The entry whose items are sent for `target`. A prompt or a result keeps its item, which takes the new content. */
export function applyContentEdit(target: Entry, edit: Entry): Entry {
  const [item] = target.items;
  if (!edit.content) return edit;
  if (!item) return target;
  item.size = edit.content.size ?? 0;
  addFacts(item, { parts: [], isBlank: false, ...edit.content.facts });
  item.source.editedBy = edit;
  return target;
}

/** Points a result at the call that is sent, when a content edit stands in for the one that it was linked to. */
export function followContentEdit(result: PiItem): void {
  if (result.answers?.exposure !== "dormant") return;
  const standIn = result.source.toolId?.holders.find(
    ({ source, exposure }) => source.form === "tool-call" && exposure === "sent",
  );
  result.answers = standIn ?? result.answers;
}
