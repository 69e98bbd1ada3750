import type { Endpoint } from "./item.ts";

/** Exact names only: relays called `openai-compatible` and the like accept IDs that OpenAI does not. */
const OPENAI_PROVIDER = /^(openai(-codex|-chatgpt)?|azure(-openai(-responses)?|-cognitive-services)?)$/i;

export function endpointOf(provider: string | undefined): Endpoint {
  if (provider === undefined) return "other";
  if (/copilot/i.test(provider)) return "copilot";
  return OPENAI_PROVIDER.test(provider) ? "openai" : "other";
}
