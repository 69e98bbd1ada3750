import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { createItem } from "../../model/item.ts";
import type { RecordRef } from "../../storage/record.ts";
import { UnknownShapes } from "../unknown-shapes.ts";
import { blockItems } from "./blocks.ts";
import type { Dialect } from "./dialect.ts";
import { type Entry, type PiItem, piSource } from "./entry.ts";
import { linkResult, shareToolIds } from "./tool-links.ts";

const UNSENT_TYPES = new Set<unknown>(["custom", "label", "session_info", "thinking_level_change"]);
const USER_SIDE_ROLES = new Set<unknown>([
  "user",
  "developer",
  "custom",
  "bashExecution",
  "hookMessage",
  "fileMention",
]);

const NO_ITEMS: readonly PiItem[] = [];

/** Builds the entry tree from lines or rows, given in the order stored. */
export class Transcript {
  readonly entries: Entry[] = [];
  readonly unknown = new UnknownShapes();
  leaf: Entry | undefined;
  readonly #byId = new Map<string, Entry>();
  readonly #dialect: Dialect;
  readonly #separator: RegExp;
  #latestAssistant: Entry | undefined;

  readonly mode: TextPolicy;

  constructor(dialect: Dialect, mode: TextPolicy) {
    this.mode = mode;
    this.#dialect = dialect;
    this.#separator = dialect.separator ?? /\|/;
  }

  add(value: JsonObject, ref: RecordRef): void {
    if (value.type === "session" || value.type === "title") return;
    const id = textOf(value.id) ?? String(ref.line ?? ref.row);
    // Version 1 has no links: the file's order is the path.
    const parent = "parentId" in value ? this.#entry(value.parentId) : this.leaf;
    const lastAssistant = parent && takesResults(parent) ? parent : parent?.lastAssistant;
    const entry: Entry = { ref, id, parent, kind: "other", items: NO_ITEMS, isReplayed: false, lastAssistant };
    if (!parent && typeof value.parentId === "string" && this.#latestAssistant) entry.hasLostParent = true;
    this.#read(entry, value);
    this.#dialect.extend?.(entry, value, this.mode);
    this.#byId.set(id, entry);
    this.entries.push(entry);
    this.leaf = value.type === "leaf" ? this.#entry(value.targetId) : entry;
  }

  #entry(id: unknown): Entry | undefined {
    return typeof id === "string" ? this.#byId.get(id) : undefined;
  }

  #read(entry: Entry, value: JsonObject): void {
    switch (value.type) {
      case "message":
        this.#readMessage(entry, fieldsOf(value.message));
        break;
      case "model_change": {
        const [provider, ...name] = textOf(value.model)?.split("/") ?? [textOf(value.provider), textOf(value.modelId)];
        if (value.role === undefined || value.role === "default")
          Object.assign(entry, { kind: "model-change", model: { provider, name: name.join("/") } });
        break;
      }
      case "compaction":
      case "reset":
      case "reset_boundary":
        entry.kind = "compaction";
        // Version 1 counts lines from its header.
        entry.refersTo =
          typeof value.firstKeptEntryIndex === "number"
            ? this.entries[value.firstKeptEntryIndex - 1]
            : this.#entry(value.firstKeptEntryId);
        if (value.type === "compaction") entry.items = [plainItem(entry, "")];
        break;
      case "context_edit":
        this.#readContentEdit(entry, value);
        break;
      case "custom_message":
      case "branch_summary":
        entry.items = [plainItem(entry, "")];
        break;
      default:
        if (!UNSENT_TYPES.has(value.type)) this.unknown.add(value, entry.ref);
    }
  }

  #readMessage(entry: Entry, message: JsonObject): void {
    if (message.excludeFromContext === true) entry.isExcluded = true;
    if (message.role === "toolResult") {
      entry.kind = "result";
      entry.items = [linkResult(entry, textOf(message.toolCallId) ?? "", this.#separator, this.#latestAssistant)];
    } else if (message.role === "assistant") {
      entry.kind = "assistant";
      const last = this.#latestAssistant?.model;
      const isSameModel = last !== undefined && last.provider === message.provider && last.name === message.model;
      entry.model = isSameModel ? last : { provider: textOf(message.provider), name: textOf(message.model) };
      entry.isLocal = message.provider === "openclaw";
      entry.isResponses = !entry.isLocal && textOf(message.api)?.includes("responses") === true;
      entry.hasFailed = message.stopReason === "error" || message.stopReason === "aborted";
      if (message.stopReason === "error") entry.errorText = textOf(message.errorMessage);
      entry.items = this.#blocks(message.content, entry, entry);
      if (takesResults(entry)) this.#latestAssistant = entry;
    } else if (USER_SIDE_ROLES.has(message.role)) entry.items = [plainItem(entry, "/message")];
    else if (message.role !== "system") this.unknown.add(message, entry.ref);
  }

  #readContentEdit(entry: Entry, value: JsonObject): void {
    const target = this.#entry(value.targetId);
    entry.kind = "content-edit";
    entry.refersTo = target;
    entry.isExcluded = value.replacement === null;
    if (target?.kind !== "assistant" || entry.isExcluded) return;
    const { content } = fieldsOf(value.replacement);
    entry.items = this.#blocks(
      typeof content === "string" ? [{ type: "text" }] : content,

      entry,
      target,
    );
    // A plain string has nowhere to keep a signature.
    if (typeof content === "string") for (const item of entry.items) item.protocol = "unknown";
    shareToolIds(target, entry);
  }

  #blocks(content: unknown, entry: Entry, message: Entry): PiItem[] {
    return blockItems(content, { entry, message, separator: this.#separator, unknown: this.unknown, mode: this.mode });
  }
}

/** OpenClaw can put a note of its own between a call and its result. */
function takesResults({ kind, isLocal, items }: Entry): boolean {
  return kind === "assistant" && (!isLocal || items.some(({ source }) => source.toolId));
}

function plainItem(entry: Entry, pointer: string): PiItem {
  return createItem({ kind: "prompt", place: entry.ref, pointer }, piSource(entry, "plain"));
}
