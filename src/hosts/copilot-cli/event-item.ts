import type { RecordRef } from "../../storage/record.ts";
import type { Sourced } from "../session.ts";

export interface EventSource {
  record: RecordRef;
  /** `custom_` before a custom call's ID is the host's own, and is not sent. */
  storedPrefix?: string;
  /** What a call's arguments are, if no object. Whether that goes out depends on the protocol and the version. */
  oddArguments?: "missing" | "not-json" | "not-object" | undefined;
  /** For reasoning: the fields that go when it is dropped. The reasoning of one message shares the list. */
  holders?: string[];
  /** For an output: where its text is. */
  textPointer?: string;
  /** A message that the host wrote in the user's place. */
  isHostsOwn?: boolean;
}

export type EventItem = Sourced<EventSource>;

export const ENDPOINT = "copilot";

/** The call ID as events spell it. */
export const storedCallId = ({ source, callId }: EventItem, newId?: string): string =>
  `${source.storedPrefix ?? ""}${newId ?? callId}`;
