// Plays a rollout's lines, as Codex does on resume.
import { endpointOf } from "../../replay/endpoint.ts";
import { createItem, type Endpoint, type Exposure } from "../../replay/item.ts";
import { isKnownType, typeInfo } from "../../replay/item-types.ts";
import { numberResponses, pairCalls } from "../../replay/pairing.ts";
import { elementsOf, fieldsOf, isObject, type JsonObject, textOf } from "../../storage/json/value.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { RecordedError, Sourced } from "../host.ts";
import { wireFields, withOptionalId } from "../responses/wire-item.ts";
import { UnknownShapes } from "../unknown-shapes.ts";

export interface CodexSource {
  record: RecordRef;
  form: "line" | "bare-line" | "compacted" | "compacted-with-metadata";
  startsTurn: boolean;
}

export type CodexItem = Sourced<CodexSource>;

const UNSENT_TYPES = new Set<unknown>(["session_meta", "turn_context", "world_state", "token_usage_record"]);
/** Codex puts its own context into user messages, and a rollback does not count those as turns. */
const HOST_CONTEXT =
  /^\s*(<(environment_context|user_instructions|turn_aborted|user_shell_command|skill|subagent_notification)>|# AGENTS\.md)/;
const isEarlyBookkeeping = (value: JsonObject): boolean =>
  "record_type" in value || (!("type" in value) && "timestamp" in value);

export class History {
  /** Every stored item, in the order read. */
  readonly items: CodexItem[] = [];
  readonly unknown = new UnknownShapes();
  lastError: RecordedError | undefined;
  #live: CodexItem[] = [];
  #endpoint: Endpoint = "other";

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
    const linked = this.#live.map((item) => item.answers);
    // On the live path, calls that were compacted away or rolled back answer for nothing.
    pairCalls(this.#live);
    for (const [index, item] of this.#live.entries()) {
      if (item.callId === undefined || item.callId === null || !typeInfo(item.type).output || item.answers) continue;
      item.exposure = "absent";
      item.answers = linked[index];
    }
    return this.items;
  }

  #itemOnLine(value: JsonObject, record: RecordRef): CodexItem | undefined {
    if (value.type === "response_item") return this.#add(fieldsOf(value.payload), record, "/payload", "line");
    // In the early layout a line is the item itself.
    if (!("payload" in value)) return this.#add(value, record, "", "bare-line");
    this.unknown.add(value, record);
    return undefined;
  }

  #add(value: JsonObject, record: RecordRef, pointer: string, form: CodexSource["form"]): CodexItem | undefined {
    if (!isKnownType(textOf(value.type) ?? "")) {
      this.unknown.add(value, record);
      return undefined;
    }
    const fields = wireFields(value, record, pointer, this.#endpoint);
    const { id, type } = fields;
    const firstText = textOf(fieldsOf(elementsOf(value.content)[0]).text) ?? "";
    const startsTurn = value.role === "user" && !HOST_CONTEXT.test(firstText);
    const item = createItem({ ...withOptionalId(fields), needsNoOutput: true }, { record, form, startsTurn });
    item.idExposure = idExposure(id, type);
    // A new ID must fit in the old one's bytes; removing one always does.
    const fitsHash = typeof id === "string" && id.length >= `${typeInfo(type).prefix}_`.length + 16;
    if (type !== "reasoning") item.idEdit = fitsHash && !type.endsWith("compaction") ? "either" : "remove";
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

/** Codex sends only an ID with text on both sides of its first underscore. One that is no string costs the line. */
function idExposure(id: unknown, type: string): Exposure {
  if (typeof id !== "string") return type === "reasoning" ? "withheld" : "sent";
  const underscore = id.indexOf("_");
  return underscore > 0 && underscore < id.length - 1 ? "sent" : "withheld";
}
