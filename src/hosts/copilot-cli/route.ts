// Which protocol a request went out on. Only newer versions record that, so the rest goes by the traces that each leaves.
import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { ProtocolName } from "../../model/item.ts";

export const RESPONSES_PROVIDER = "openai-responses";

type Signs = readonly (readonly [RegExp, ProtocolName])[];

const reader =
  (signs: Signs) =>
  (text: unknown): ProtocolName | undefined =>
    typeof text === "string" ? signs.find(([pattern]) => pattern.test(text))?.[1] : undefined;

/** For an endpoint's path, and for the host's name of the provider that stored blocks came from. */
const protocolOfRoute = reader([
  [/responses$/, "responses"],
  [/messages$/, "messages"],
  [/completions$/, "chat"],
]);

const protocolOfId = reader([
  [/^(msg|toolu|tooluse)_/, "messages"],
  [/^chatcmpl/, "chat"],
  [/^resp_/, "responses"],
]);

const protocolOfError = reader([
  [/\binput\[\d|\binput item|function call output|No tool output found/, "responses"],
  [/\bmessages\.\d+[.:]|\btool_use\b|\btool_result\b/, "messages"],
  [/\bmessages\[\d|\btool_calls\b|tool call arguments/, "chat"],
]);

/** The usual one. A provider of the user's own speaks Chat Completions unless it is told otherwise. */
const protocolOfModel = reader([
  [/claude/i, "messages"],
  [/gemini/i, "gemini"],
  [/^(gpt-([5-9]|\d\d)|o\d)|codex/i, "responses"],
  [/^(?!auto$)./, "chat"],
]);

function protocolOfMessage(message: JsonObject): ProtocolName | undefined {
  return (
    protocolOfRoute(fieldsOf(message.reasoningBlocks).provider ?? fieldsOf(message.serverTools).provider) ??
    (message.encryptedContent ? "responses" : undefined) ??
    protocolOfId(message.apiCallId) ??
    protocolOfId(fieldsOf(elementsOf(message.toolRequests)[0]).toolCallId)
  );
}

/** Follows a log, and knows at each point the protocol that the next request would use. */
export class Route {
  protocol: ProtocolName = "responses";
  #selected: string | undefined;
  #answering: string | undefined;
  #usage: JsonObject = {};

  /** The host writes the model at each resume, and only another one can mean another protocol. */
  select(model: unknown): void {
    if (typeof model !== "string" || model === this.#selected) return;
    this.#selected = model;
    this.#guess(model);
  }

  /** Newer versions write this just before the answer. */
  noteUsage(usage: JsonObject): void {
    this.#usage = usage;
  }

  noteAnswer(message: JsonObject): void {
    const { apiCallId, apiEndpoint } = this.#usage;
    const recorded = apiCallId === message.apiCallId ? protocolOfRoute(apiEndpoint) : undefined;
    this.#guess(textOf(message.model));
    this.protocol = recorded ?? protocolOfMessage(message) ?? this.protocol;
  }

  noteError(text: string): void {
    this.protocol = protocolOfError(text) ?? this.protocol;
  }

  #guess(model: string | undefined): void {
    const usual = model === this.#answering ? undefined : protocolOfModel(model);
    if (!usual) return;
    this.#answering = model;
    this.protocol = usual;
  }
}
