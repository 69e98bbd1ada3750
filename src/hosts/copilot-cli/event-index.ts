// What only a repair needs to know of the events, and so is read in a pass of its own.
import { fieldsOf } from "../../json/value.ts";
import { type JsonNode, pointerOf, walk } from "../../json/walk.ts";
import { isCall, isOutput } from "../../model/item.ts";
import { WaitingCalls } from "../../protocols/pairing.ts";
import type { JsonRecord } from "../../storage/jsonl.ts";
import type { RecordRef } from "../../storage/record.ts";
import { type EventItem, storedCallId } from "./event-item.ts";
import { isSubagents } from "./event-log.ts";

export interface Envelope {
  record: RecordRef;
  id: unknown;
  timestamp: unknown;
  parentId: unknown;
}

export interface Mention {
  record: RecordRef;
  pointer: string;
  isKey: boolean;
}

/** What the model or a tool wrote may use the same key names. */
const CONTENT_KEYS = new Set(["arguments", "toolArgs", "structuredContent", "toolRequests"]);

export class EventIndex {
  /** Every place that names a call: its request, its events, and those of a subagent that it started. */
  readonly mentions = new Map<EventItem, Mention[]>();
  readonly #envelopes: Envelope[] = [];
  /** By where the record starts. */
  readonly #positions = new Map<number, number>();
  readonly #calls = new WaitingCalls<EventItem>();

  constructor(events: Iterable<JsonRecord>, items: readonly EventItem[], renamed: ReadonlySet<EventItem>) {
    let next = 0;
    for (const { ref: record, value } of events) {
      const { id, timestamp, parentId } = value;
      this.#positions.set(record.start, this.#envelopes.push({ record, id, timestamp, parentId }) - 1);
      const own: EventItem[] = [];
      for (; items[next]?.source.record.start === record.start; next += 1) own.push(items[next] as EventItem);
      for (const call of own.filter(isCall)) {
        this.#calls.add(storedCallId(call), call);
        if (renamed.has(call))
          this.mentions.set(call, [{ record, pointer: `${call.pointer}/toolCallId`, isKey: false }]);
      }
      if (this.mentions.size > 0) this.#noteMentions({ ref: record, value });
      if (own.some(isOutput)) this.#calls.answer(fieldsOf(value.data).toolCallId);
    }
  }

  /** The event that is `offset` after this record. */
  near({ start }: RecordRef, offset: number): Envelope | undefined {
    return this.#envelopes[(this.#positions.get(start) ?? Number.NaN) + offset];
  }

  /** The schema names calls in many kinds of event, so mentions are found by key name at any depth. */
  #noteMentions({ ref: record, value: event }: JsonRecord): void {
    // A subagent's own calls may reuse an ID of the main history, and the user's shell commands are no calls.
    const namesOwnCalls =
      (isSubagents(event) && !String(event.type).startsWith("subagent.")) ||
      fieldsOf(event.data).isUserRequested === true;
    const note = (node: JsonNode, stored: unknown, isKey: boolean): void => {
      const call = this.#calls.next(stored);
      if (call) this.mentions.get(call)?.push({ record, pointer: pointerOf(node), isKey });
    };
    for (const node of walk(event, ({ key }) => !CONTENT_KEYS.has(key))) {
      if (node.key === "parentToolCallId") note(node, node.value, false);
      else if (namesOwnCalls) continue;
      else if (node.key === "toolCallId" || node.parent?.key === "toolCallIds") note(node, node.value, false);
      else if (node.parent?.key === "functionCallNamespaces") note(node, node.key, true);
    }
  }
}
