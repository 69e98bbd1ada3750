// What opencode's three stores have in common.
import type { JsonObject } from "../../json/value.ts";
import type { RecordRef } from "../../storage/record.ts";

export interface Part {
  value: JsonObject;
  record: RecordRef;
  /** Where the part lies in its record: the root, except in an export. */
  pointer: string;
}

export interface Message {
  id: string;
  info: JsonObject;
  record: RecordRef;
  parts: Part[];
}

export interface Conversation {
  id: string;
  /** The version that created the session. */
  version: string | undefined;
  /** In replay order. They are read one at a time, so that a long session is never all in memory. */
  messages: Iterable<Message>;
}
