// Entries of the type `message`, by their role.
import { elementsOf, type JsonObject, textOf } from "../../json/value.ts";
import { addText } from "../../model/content.ts";
import { addFacts, createItem } from "../../model/item.ts";
import { blockItems } from "./blocks.ts";
import { type Reader, readContent } from "./content.ts";
import { type Entry, type Model, type PiItem, piSource } from "./entry.ts";
import { setTo } from "./flaws.ts";
import { firstUnansweredId, linkResult } from "./tool-links.ts";

const ROLES_WITH_CONTENT = new Set<unknown>(["user", "developer", "custom", "hookMessage"]);

/** Gives the entry its one item, which is sent as a message from the user. */
export function addPrompt(entry: Entry, pointer: string): PiItem {
  const item = createItem({ kind: "prompt", place: entry.ref, pointer }, piSource(entry, "plain"));
  entry.items = [item];
  return item;
}

export function readAssistant(entry: Entry, message: JsonObject, model: Model, reader: Reader): void {
  const { stopReason, content, errorMessage, errorStatus } = message;
  entry.kind = "assistant";
  entry.model = model;
  entry.outcome = stopReason === "pending" ? "unanswered" : "answered";
  if (stopReason === "error" || stopReason === "aborted") {
    entry.hasFailed = true;
    entry.outcome = elementsOf(content).length > 0 ? "interrupted" : stopReason === "error" ? "error" : "unanswered";
  }
  if (stopReason === "error")
    entry.error = {
      text: textOf(errorMessage) ?? "",
      status: typeof errorStatus === "number" ? errorStatus : undefined,
    };
  entry.items = blockItems(content, entry, model, reader);
  reader.flaws.checkUsage(entry, message);
}

/** `fallback` is the latest assistant message of any branch. */
export function readResult(entry: Entry, message: JsonObject, fallback: Entry | undefined, reader: Reader): void {
  entry.kind = "result";
  const stored = textOf(message.toolCallId) ?? firstUnansweredId(entry);
  if (stored !== message.toolCallId) {
    const mend = setTo("/message/toolCallId", stored, "name the first call that has no result");
    reader.flaws.add("no-result-id", entry, "/message/toolCallId", "a result names no call", mend);
  }
  const item = linkResult(entry, stored, reader.separator, fallback);
  entry.items = [item];
  readContent(item, entry, message.content, "/message/content", reader);
  if (message.isError === true && item.size === 0 && !item.facts.parts) addFacts(item, { isBlank: true });
}

export function readUserSide(entry: Entry, message: JsonObject, reader: Reader): void {
  const { role } = message;
  if (role === "user") entry.kind = "prompt";
  if (ROLES_WITH_CONTENT.has(role))
    readContent(addPrompt(entry, "/message"), entry, message.content, "/message/content", reader);
  else if (role === "bashExecution" || role === "pythonExecution" || role === "fileMention")
    addText(addPrompt(entry, "/message"), message.output, reader.mode);
  else if (role !== "system") reader.unknown.add(message, entry.ref);
}
