import { type JsonObject, textOf } from "../../json/value.ts";
import type { ProtocolName } from "../../model/item.ts";
import type { Model } from "./entry.ts";

function protocolOf(api: string): ProtocolName {
  if (api.includes("responses")) return "responses";
  // Bedrock wraps Messages, with its rules and its error texts.
  if (api === "anthropic-messages" || api === "bedrock-converse-stream") return "messages";
  if (api === "openai-completions") return "chat";
  return api.startsWith("google-") ? "gemini" : "unknown";
}

/** The models of one transcript. A host takes two for the same only if provider, name and API all agree. */
export class Models {
  readonly #known = new Map<string, Model>();
  /** By provider and name: the one that answered last. */
  readonly #latest = new Map<string, Model>();
  #last: { api: unknown; model: Model } | undefined;

  of({ provider, model: name, api }: JsonObject): Model {
    const last = this.#last;
    if (last && last.api === api && last.model.provider === provider && last.model.name === name) return last.model;
    const fresh = { provider: textOf(provider), name: textOf(name), protocol: protocolOf(textOf(api) ?? "") };
    const key = `${fresh.provider}/${fresh.name}`;
    const model = this.#known.get(`${key} ${textOf(api)}`) ?? fresh;
    this.#known.set(`${key} ${textOf(api)}`, model);
    this.#latest.set(key, model);
    this.#last = { api, model };
    return model;
  }

  /** For a `model_change`, which names no API. oh-my-pi also has models for side jobs, which are passed by. */
  chosenBy({ role, model, provider, modelId }: JsonObject): Model | undefined {
    if (role !== undefined && role !== "default") return undefined;
    const [owner, ...rest] = textOf(model)?.split("/") ?? [textOf(provider), textOf(modelId)];
    const name = rest.join("/");
    return this.#latest.get(`${owner}/${name}`) ?? { provider: owner, name, protocol: "unknown" };
  }
}
