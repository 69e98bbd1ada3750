// Plays a session's events, as Copilot CLI does on resume.

import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import { type JsonNode, pointerOf, walk } from "../../json/walk.ts";
import type { TextPolicy } from "../../model/content.ts";
import type { ProtocolName } from "../../model/item.ts";
import { createItem, type ItemFields, isCall, isLive } from "../../model/item.ts";
import { WaitingCalls } from "../../protocols/pairing.ts";
import type { RecordRef } from "../../storage/record.ts";
import { UnknownShapes } from "../unknown-shapes.ts";
import { ENDPOINT, type EventItem, messageItems } from "./message-items.ts";
import { isResponsesTurn } from "./route.ts";

export interface Envelope {
  record: RecordRef;
  id: unknown;
  timestamp: unknown;
  parentId: unknown;
}

/** Event families that never hold replay items, although they name calls. */
const BOOKKEEPING =
  /^(session|tool|subagent|permission|hook|external_tool|assistant|system|user|skill|abort|elicitation|user_input|exit_plan_mode|model|sampling|mcp|command)(\.|$)/;
/** What the model or a tool wrote may use the same key names. */
const CONTENT_KEYS = new Set(["arguments", "toolArgs", "structuredContent", "toolRequests"]);

export class EventLog {
  readonly items: EventItem[] = [];
  readonly envelopes: Envelope[] = [];
  readonly unknown = new UnknownShapes();
  lastError: { text: string; place: RecordRef } | undefined;
  keepsReasoning = false;
  readonly #replaysReasoning: boolean;
  /** By stored ID. */
  readonly #calls = new WaitingCalls<EventItem>();
  #openCalls: EventItem[] = [];
  #model: string | undefined;
  #compactionStart: number | undefined;
  #response = 0;

  readonly #mode: TextPolicy;
  protocol: ProtocolName = "responses";

  constructor(replaysReasoning: boolean, mode: TextPolicy) {
    this.#mode = mode;
    this.#replaysReasoning = replaysReasoning;
  }

  play(event: JsonObject, record: RecordRef): void {
    this.envelopes.push({ record, id: event.id, timestamp: event.timestamp, parentId: event.parentId });
    const data = fieldsOf(event.data);
    const isSubagents = Boolean(event.agentId || data.parentToolCallId);
    if (!isSubagents && event.type === "assistant.message") this.#message(data, record);
    this.#noteMentions(event, record, isSubagents);
    if (!isSubagents) this.#mainEvent(textOf(event.type) ?? "", data, record);
  }

  #mainEvent(type: string, data: JsonObject, record: RecordRef): void {
    if (type === "user.message" || type === "system.notification") {
      this.#add({ kind: "prompt", place: record, pointer: "/data", endpoint: ENDPOINT }, record);
      this.#openCalls = [];
    } else if (type === "tool.execution_complete") this.#result(data, record);
    else if (type === "session.error") this.lastError = { text: textOf(data.message) ?? "", place: record };
    else if (type === "session.compaction_start") this.#compactionStart = this.items.length;
    else if (type === "session.compaction_complete") {
      if (data.success === true && data.summaryContent) this.#retire(this.#compactionStart ?? this.items.length);
      this.#compactionStart = undefined;
    } else if (type === "session.context_cleared") this.#retire(this.items.length);
    else if (!BOOKKEEPING.test(type)) this.unknown.add(data, record);

    // At these two the host makes up the results that the last message lacks.
    if (type === "session.resume" || type === "abort") for (const call of this.#openCalls) call.needsNoOutput = true;
    if (type === "session.resume") this.keepsReasoning = data.responsesReasoningKept === true;
    if (type.startsWith("session.")) this.#model = textOf(data.newModel ?? data.selectedModel) ?? this.#model;
  }

  #add(fields: ItemFields, record: RecordRef): void {
    this.items.push(createItem({ ...fields, response: ++this.#response }, { record }));
  }

  #message(data: JsonObject, record: RecordRef): void {
    this.protocol = isResponsesTurn(data, this.#model) ? "responses" : "unknown";
    // One response can be stored as several messages in a row.
    if (!this.items.at(-1)?.isModelOutput) {
      this.#response += 1;
      this.#openCalls = [];
    }
    this.lastError = undefined;
    for (const item of messageItems(data, record, this.#replaysReasoning, this.#mode)) {
      item.protocol = this.protocol;
      item.response = this.#response;
      this.items.push(item);
      if (!isCall(item)) continue;
      this.#openCalls.push(item);
      const stored = item.source.storedPrefix ? item.source.storedPrefix + item.callId : item.callId;
      this.#calls.add(stored, item);
    }
  }

  /** A result with no request is dropped by the host, and one marked as the user's own is never a tool output. */
  #result(data: JsonObject, record: RecordRef): void {
    const call = data.isUserRequested === true ? undefined : this.#calls.answer(data.toolCallId);
    if (!call) return;
    const { protocol, callId, exposure } = call;
    const place = { place: record, pointer: "/data", callIdKey: "toolCallId", endpoint: ENDPOINT } as const;
    this.#add(
      { ...place, kind: "output", type: `${call.type}_output`, protocol, callId, exposure, answers: call },
      record,
    );
  }

  /** The schema names calls in many kinds of event, so mentions are found by key name at any depth. */
  #noteMentions(event: JsonObject, record: RecordRef, isSubagents: boolean): void {
    // A subagent's own calls may reuse an ID of the main history, and the user's shell commands are no calls.
    const namesOwnCalls =
      (isSubagents && !String(event.type).startsWith("subagent.")) || fieldsOf(event.data).isUserRequested === true;
    const note = (node: JsonNode, stored: unknown, isKey: boolean): void => {
      this.#calls.next(stored)?.source.mentions?.push({ record, pointer: pointerOf(node), isKey });
    };
    for (const node of walk(event, ({ key }) => !CONTENT_KEYS.has(key))) {
      if (node.key === "parentToolCallId") note(node, node.value, false);
      else if (namesOwnCalls) continue;
      else if (node.key === "toolCallId" || node.parent?.key === "toolCallIds") note(node, node.value, false);
      else if (node.parent?.key === "functionCallNamespaces") note(node, node.key, true);
    }
  }

  #retire(count: number): void {
    for (const [index, item] of this.items.entries()) {
      const isRetired = index < count || item.answers?.exposure === "dormant";
      if (isRetired) item.exposure = isLive(item.exposure) ? "dormant" : "absent";
    }
  }
}
