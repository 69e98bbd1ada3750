import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";

export const RESPONSES_PROVIDER = "openai-responses";

/** Events do not name their API, so this goes by the traces that each API leaves. */
export function isResponsesTurn(message: JsonObject, selectedModel: string | undefined): boolean {
  const provider = fieldsOf(message.reasoningBlocks).provider ?? fieldsOf(message.serverTools).provider;
  if (provider === RESPONSES_PROVIDER || message.encryptedContent) return true;
  if (fieldsOf(message.reasoningBlocks).provider !== undefined || message.reasoningOpaque) return false;
  if (/^(chatcmpl|msg_)/.test(textOf(message.apiCallId) ?? "")) return false;
  const callIds = elementsOf(message.toolRequests).map((request) => textOf(fieldsOf(request).toolCallId) ?? "");
  if (callIds.some((id) => /^(toolu|tooluse)_/.test(id))) return false;
  return !/claude|gemini|^gpt-[34]/i.test(textOf(message.model) ?? selectedModel ?? "");
}
