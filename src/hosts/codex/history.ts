// Plays a rollout's lines, as Codex does on resume.

import { elementsOf, fieldsOf, isObject, type JsonObject, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { endpointOf } from "../../model/endpoint.ts";
import type { Endpoint } from "../../model/item.ts";
import { leaveOutUnpaired, numberResponses, pairCalls } from "../../protocols/pairing.ts";
import type { RecordRef } from "../../storage/record.ts";
import { UnknownShapes } from "../unknown-shapes.ts";
import { type CodexItem, type CodexSource, rolloutItem } from "./item.ts";

const UNSENT_TYPES = new Set<unknown>(["session_meta", "turn_context", "world_state", "token_usage_record"]);
const UNSENT_ITEMS = new Set<unknown>(["ghost_snapshot", "other"]);
const isEarlyBookkeeping = (value: JsonObject): boolean =>
  "record_type" in value || (!("type" in value) && "timestamp" in value);

export class History {
  /** Every stored item, in the order read. */
  readonly items: CodexItem[] = [];
  readonly unknown = new UnknownShapes();
  lastError: { text: string; place: RecordRef } | undefined;
  #live: CodexItem[] = [];
  #endpoint: Endpoint = "other";

  readonly #mode: TextPolicy;

  constructor(mode: TextPolicy) {
    this.#mode = mode;
  }

  useProvider(provider: unknown): void {
    if (typeof provider === "string") this.#endpoint = endpointOf(provider);
  }

  play(value: JsonObject, record: RecordRef): void {
    const payload = fieldsOf(value.payload);
    if (value.type === "compacted") this.#compact(payload, record);
    else if (value.type === "event_msg") this.#event(payload, record);
    else if (!UNSENT_TYPES.has(value.type) && !isEarlyBookkeeping(value)) {
      const item = this.#itemOnLine(value, record);
      if (item?.isModelOutput) this.lastError = undefined;
      if (item) this.#live.push(item);
    }
  }

  /** For a parent's lines past the fork: an output there must still follow if its call is renamed. */
  keepForPairing(value: JsonObject, record: RecordRef): void {
    const item = value.type === "response_item" ? this.#itemOnLine(value, record) : undefined;
    if (item) item.exposure = "absent";
  }

  finish(): CodexItem[] {
    numberResponses(this.items);
    pairCalls(this.items);
    leaveOutUnpaired(this.#live);
    return this.items;
  }

  #itemOnLine(value: JsonObject, record: RecordRef): CodexItem | undefined {
    if (value.type === "response_item") return this.#add(fieldsOf(value.payload), record, "/payload", "line");
    // In the early layout a line is the item itself.
    if (!("payload" in value) && typeof value.type === "string") return this.#add(value, record, "", "bare-line");
    this.unknown.add(value, record);
    return undefined;
  }

  #add(value: JsonObject, record: RecordRef, pointer: string, form: CodexSource["form"]): CodexItem | undefined {
    if (UNSENT_ITEMS.has(value.type)) return undefined;
    const item = rolloutItem(value, { record, form }, pointer, this.#endpoint, this.#mode);
    if (item.kind === "unknown") this.unknown.addItem(record);
    this.items.push(item);
    return item;
  }

  #compact(payload: JsonObject, record: RecordRef): void {
    const history = payload.replacement_history;
    const survivors = Array.isArray(history) ? [] : this.#live.filter(({ source }) => source.startsTurn);
    this.#retire(this.#live.filter((item) => Array.isArray(history) || !item.source.startsTurn));
    const form = Array.isArray(payload.replacement_history_metadata) ? "compacted-with-metadata" : "compacted";
    const added = elementsOf(history).flatMap(
      (value, index) =>
        (isObject(value) && this.#add(value, record, `/payload/replacement_history/${index}`, form)) || [],
    );
    this.#live = survivors.concat(added);
  }

  #event(payload: JsonObject, record: RecordRef): void {
    if (payload.type === "thread_settings_applied")
      this.useProvider(fieldsOf(payload.thread_settings).model_provider_id);
    const text = textOf(
      payload.type === "error" ? payload.message : payload.type === "task_complete" && fieldsOf(payload.error).message,
    );
    if (text) this.lastError = { text, place: record };
    if (payload.type !== "thread_rolled_back" || !(Number(payload.num_turns) > 0)) return;
    const turns = this.#live.flatMap(({ source }, index) => (source.startsTurn ? [index] : []));
    this.#retire(this.#live.splice(turns.at(-Math.min(Number(payload.num_turns), turns.length)) ?? this.#live.length));
    this.lastError = undefined;
  }

  /** A fork made before this point still replays them. */
  #retire(items: readonly CodexItem[]): void {
    for (const item of items) item.exposure = "dormant";
  }
}
