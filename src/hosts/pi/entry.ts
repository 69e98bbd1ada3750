import type { RecordRef } from "../../storage/record.ts";
import type { Sourced } from "../session.ts";

/** A stored `<call_id>|<item id>`. Hosts pair on the whole string, so every holder of it changes together. */
export interface ToolId {
  callId: string;
  itemId: string | undefined;
  holders: PiItem[];
}

export interface PiSource {
  entry: Entry;
  form: "plain" | "thinking" | "thinking-as-text" | "text" | "bare-text" | "tool-call" | "tool-result" | "raw";
  toolId: ToolId | undefined;
  /** Pointers to raw Responses items in the same entry that repeat this one. */
  copies?: string[];
}

export function piSource(entry: Entry, form: PiSource["form"]): PiSource {
  return { entry, form, toolId: undefined };
}

export type PiItem = Sourced<PiSource>;

export interface Model {
  provider: string | undefined;
  name: string | undefined;
}

/** What is kept of a line: its place in the tree and its items, but none of its text. */
export interface Entry {
  ref: RecordRef;
  /** In version 1, which has no IDs, the line number. */
  id: string;
  parent: Entry | undefined;
  kind: "assistant" | "result" | "model-change" | "compaction" | "content-edit" | "other";
  items: readonly PiItem[];
  isReplayed: boolean;
  /** It names a parent that is not stored, although there are entries before it. */
  hasLostParent?: boolean;
  /** For an assistant message or a model change. */
  model?: Model;
  /** For an assistant message: whether the model spoke the Responses API. */
  isResponses?: boolean;
  /** For an assistant message: a note from the host itself, which is no turn of a model. */
  isLocal?: boolean;
  hasFailed?: boolean;
  isExcluded?: boolean;
  errorText?: string | undefined;
  /** Thinking blocks that another model would be sent as text. */
  thinkingBlocks?: number[];
  /** The nearest assistant message above a result. */
  lastAssistant?: Entry | undefined;
  /** For a compaction, the first entry kept; for a content edit, its target. */
  refersTo?: Entry | undefined;
  /** For a compaction: its items replace the kept entries while this provider is in use. */
  compactedBy?: string | undefined;
}

export function splitToolId(stored: string, separator: RegExp): Omit<ToolId, "holders"> {
  const at = stored.search(separator);
  return at === -1
    ? { callId: stored, itemId: undefined }
    : { callId: stored.slice(0, at), itemId: stored.slice(at + 1) };
}

export function joinToolId({ callId, itemId }: Omit<ToolId, "holders">): string {
  return itemId === undefined ? callId : `${callId}|${itemId}`;
}
