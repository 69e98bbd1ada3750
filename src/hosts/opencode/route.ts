// A message names its provider and model, but not the protocol that opencode spoke to them.
import { fieldsOf, isObject, type JsonObject, textOf } from "../../json/value.ts";
import { endpointOf } from "../../model/endpoint.ts";
import type { Endpoint, ProtocolName } from "../../model/item.ts";
import type { Message } from "./conversation.ts";

/** One for each model of a session, so routes can be compared by identity. */
export interface Route {
  provider: string;
  model: string;
  endpoint: Endpoint;
  /** By the latest sign of it, or else a guess. */
  protocol: ProtocolName;
}

export const modelOf = (info: JsonObject): JsonObject => (info.role === "user" ? fieldsOf(info.model) : info);

function guess(provider: string, model: string, endpoint: Endpoint): ProtocolName {
  if (provider === "") return "unknown";
  if (/anthropic/i.test(provider) || (/claude/i.test(model) && /^opencode$|bedrock/.test(provider))) return "messages";
  if (/^google(-vertex)?$/.test(provider)) return "gemini";
  if (/claude|gemini/i.test(model)) return "chat";
  const isNewGpt = /^gpt-[5-9](?!-mini)|codex/.test(model);
  return endpoint === "openai" || (endpoint === "copilot" && isNewGpt) ? "responses" : "chat";
}

const PATHS: [RegExp, ProtocolName][] = [
  [/\/responses(\?|$)/, "responses"],
  [/\/messages(\?|$)/, "messages"],
  [/\/chat\/completions(\?|$)/, "chat"],
  [/generateContent/i, "gemini"],
];

/** An emptied namespace is what a repair leaves of an item ID. */
const isOfResponses = (fields: unknown): boolean =>
  isObject(fields) && ("itemId" in fields || Object.keys(fields).length === 0);

/** By the address that a refusal came from, or by what each protocol's client leaves in the parts. */
function shownProtocol({ info, parts }: Message, { model }: Route): ProtocolName | undefined {
  const url = textOf(fieldsOf(fieldsOf(fieldsOf(info.error).data).metadata).url);
  if (url) return PATHS.find(([pattern]) => pattern.test(url))?.[1];
  for (const { value } of parts) {
    if (!isObject(value.metadata)) continue;
    const { openai, copilot, anthropic, google } = value.metadata;
    const isOtherMaker = /claude|gemini/i.test(model) && !fieldsOf(openai ?? copilot).itemId;
    if ((isOfResponses(openai) || isOfResponses(copilot)) && !isOtherMaker) return "responses";
    if (anthropic && value.type === "reasoning") return "messages";
    if (google && !copilot) return "gemini";
  }
  return undefined;
}

export class Routes {
  readonly #byModel = new Map<string, Route>();

  of(message: Message): Route {
    const { providerID, modelID } = modelOf(message.info);
    const [provider, model] = [textOf(providerID) ?? "", textOf(modelID) ?? ""];
    const key = `${provider}/${model}`;
    let route = this.#byModel.get(key);
    if (!route) {
      const endpoint = endpointOf(provider);
      route = { provider, model, endpoint, protocol: guess(provider, model, endpoint) };
      this.#byModel.set(key, route);
    }
    route.protocol = shownProtocol(message, route) ?? route.protocol;
    return route;
  }
}
