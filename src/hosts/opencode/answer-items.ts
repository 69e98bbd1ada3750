// The items of an assistant message.
import { fieldsOf, isObject, type JsonObject } from "../../json/value.ts";
import { addText, isBlankText, type TextPolicy } from "../../model/content.ts";
import { addFacts, type Ciphertext, createItem, isReasoning, type Kind } from "../../model/item.ts";
import { judgeCiphertext } from "../../protocols/responses/ciphertext.ts";
import type { UnknownShapes } from "../unknown-shapes.ts";
import type { Message, Part } from "./conversation.ts";
import type { Outline, PartItem, PartSource } from "./item.ts";
import { fillCall, fillOutput, SENT_STATUSES } from "./tool-items.ts";

const ID_KEYS = {
  openai: "metadata/openai/itemId",
  copilot: "metadata/copilot/itemId",
  azure: "metadata/azure/itemId",
};
const ID_NAMESPACES = ["openai", "copilot", "azure"] as const;

/** Where each client keeps signed reasoning. The last three do so on text and calls too. */
export const SIGNATURE_KEYS: Record<string, readonly string[]> = {
  anthropic: ["signature", "redactedData"],
  bedrock: ["signature", "redactedData", "redactedContent"],
  copilot: ["reasoningOpaque"],
  google: ["thoughtSignature"],
  openrouter: ["reasoning_details"],
};

const UNSENT_PARTS = new Set<unknown>("step-finish snapshot patch file agent retry compaction subtask".split(" "));

function idNamespace(metadata: JsonObject): keyof typeof ID_KEYS | undefined {
  return (
    ID_NAMESPACES.find((name) => "itemId" in fieldsOf(metadata[name])) ??
    ID_NAMESPACES.find((name) => isObject(metadata[name]))
  );
}

function partItem(kind: Kind, { value, at }: Part, message: Outline, answers?: PartItem): PartItem {
  const metadata = fieldsOf(value.metadata);
  const namespace = idNamespace(metadata);
  const { protocol, endpoint } = message.route;
  return createItem<PartSource>(
    {
      kind,
      protocol,
      endpoint,
      place: at.record,
      pointer: at.pointer,
      id: namespace && !answers ? fieldsOf(metadata[namespace]).itemId : undefined,
      idKey: ID_KEYS[namespace ?? "openai"],
      // A hashed ID could become a reference to nothing, so IDs are only ever removed.
      idEdit: kind === "reasoning" ? "none" : "remove",
      callId: value.callID,
      callIdKey: "callID",
      answers,
    },
    { message, parts: [at], namespace },
  );
}

function judgeSignature(signature: unknown): Ciphertext {
  if (signature === "") return "missing";
  return typeof signature === "string" && judgeCiphertext(signature) === "redacted" ? "redacted" : "intact";
}

function signedReasoning(part: Part, message: Outline): PartItem | undefined {
  const metadata = fieldsOf(part.value.metadata);
  for (const namespace in metadata) {
    const fields = fieldsOf(metadata[namespace]);
    const keys = Object.hasOwn(SIGNATURE_KEYS, namespace) ? SIGNATURE_KEYS[namespace] : undefined;
    const key = keys?.find((each) => (fields[each] ?? null) !== null);
    if (key === undefined) continue;
    const { record: place, pointer } = part.at;
    const { protocol, endpoint } = message.route;
    const ciphertext = key === "signature" ? judgeSignature(fields[key]) : "intact";
    const source: PartSource = { message, parts: [part.at], namespace };
    return createItem({ kind: "reasoning", protocol, endpoint, place, pointer, ciphertext }, source);
  }
  return undefined;
}

/** Responses reasoning. The parts that share an ID are one item. */
function addSealedReasoning(items: PartItem[], part: Part, message: Outline): void {
  const item = partItem("reasoning", part, message);
  const { namespace = "" } = item.source;
  const sealed = fieldsOf(fieldsOf(part.value.metadata)[namespace]).reasoningEncryptedContent;
  if ((item.id ?? null) === null && !sealed) return;
  item.ciphertext = judgeCiphertext(sealed);
  addFacts(item, { isIdOptional: true });
  const same = items.find((each) => isReasoning(each) && each.id === item.id && each.source.namespace === namespace);
  if (!same) items.push(item);
  else {
    same.source.parts.push(part.at);
    if (item.ciphertext !== "missing" && same.ciphertext !== "redacted") same.ciphertext = item.ciphertext;
  }
}

function textItem(part: Part, message: Outline, policy: TextPolicy): PartItem {
  const item = partItem("text", part, message);
  const { text } = part.value;
  addText(item, text, policy);
  if (text === "") item.source.isEmpty = true;
  else if (isBlankText(text)) addFacts(item, { isBlank: true });
  return item;
}

export function answerItems(
  { parts }: Message,
  message: Outline,
  policy: TextPolicy,
  unknown: UnknownShapes,
): PartItem[] {
  const items: PartItem[] = [];
  const outputs: PartItem[] = [];
  for (const part of parts) {
    const { type, state, text } = part.value;
    const signed = message.route.protocol !== "responses" && signedReasoning(part, message);
    if (signed) items.push(signed);
    if (type === "text") items.push(textItem(part, message, policy));
    else if (type === "tool") {
      if (!SENT_STATUSES.has(fieldsOf(state).status)) continue;
      const call = partItem("call", part, message);
      const output = partItem("output", part, message, call);
      fillCall(call, part, policy);
      fillOutput(output, part, policy);
      items.push(call);
      outputs.push(output);
    } else if (type === "reasoning") {
      if (!isBlankText(text)) message.thoughts.push(part.at);
      if (!signed) addSealedReasoning(items, part, message);
    } else if (type === "step-start") for (const output of outputs.splice(0)) items.push(output);
    else if (!UNSENT_PARTS.has(type)) unknown.add(part.value, part.at.record);
  }
  return items.concat(outputs);
}
