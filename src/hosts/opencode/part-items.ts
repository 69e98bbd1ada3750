import { fieldsOf, isObject, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { setToolName } from "../../model/content.ts";
import { endpointOf } from "../../model/endpoint.ts";
import { createItem, type ItemFields } from "../../model/item.ts";
import { judgeCiphertext } from "../../protocols/responses/ciphertext.ts";
import type { Sourced } from "../session.ts";
import type { UnknownShapes } from "../unknown-shapes.ts";
import type { Message, Part } from "./conversation.ts";

const NAMESPACES = ["openai", "copilot"] as const;

export interface PartSource {
  /** Reasoning parts that share an ID are one item. An output has none: its call's part holds it. */
  parts: Omit<Part, "value">[];
  namespace: (typeof NAMESPACES)[number] | undefined;
  provider: string;
}

export type PartItem = Sourced<PartSource>;

const UNSENT_PARTS = new Set<unknown>([
  "step-start",
  "step-finish",
  "snapshot",
  "patch",
  "file",
  "agent",
  "retry",
  "compaction",
  "subtask",
]);

function namespaceOf({ value }: Part): PartSource["namespace"] {
  const metadata = fieldsOf(value.metadata);
  const present = NAMESPACES.filter((name) => isObject(metadata[name]));
  return present.find((name) => "itemId" in fieldsOf(metadata[name])) ?? present[0];
}

const providerFields = (part: Part): Record<string, unknown> =>
  fieldsOf(fieldsOf(part.value.metadata)[namespaceOf(part) ?? ""]);

/** Messages do not name their API, so this goes by what the Responses API leaves, then by provider and model. */
function isResponsesTurn({ info, parts }: Message): boolean {
  const model = textOf(info.modelID) ?? "";
  if (parts.some((part) => "itemId" in providerFields(part))) return true;
  if (/claude|gemini/i.test(model)) return false;
  const endpoint = endpointOf(textOf(info.providerID));
  // An emptied namespace is what a repair leaves.
  const wasRepaired = parts.some((part) => namespaceOf(part) && Object.keys(providerFields(part)).length === 0);
  return wasRepaired || endpoint === "openai" || (endpoint === "copilot" && /^gpt-[5-9](?!-mini)|codex/.test(model));
}

export function assistantItems(message: Message, unknown: UnknownShapes, mode: TextPolicy): PartItem[] {
  const provider = textOf(message.info.providerID) ?? "";
  const shared = {
    endpoint: endpointOf(provider),
    protocol: isResponsesTurn(message) ? "responses" : "unknown",
  } as const;
  const items: PartItem[] = [];
  let outputs: PartItem[] = [];
  for (const part of message.parts) {
    const { value, record, pointer } = part;
    const source: PartSource = { parts: [{ record, pointer }], namespace: namespaceOf(part), provider };
    const { itemId: id, reasoningEncryptedContent: ciphertext } = providerFields(part);
    const idKey = `metadata/${source.namespace}/itemId`;
    // A hashed ID could become a reference to nothing, so IDs are only ever removed.
    const fields: ItemFields = {
      ...shared,
      kind: "text",
      place: record,
      pointer,
      isModelOutput: true,
      id,
      idKey,
      idEdit: "remove",
    };
    if (value.type === "text") items.push(createItem(fields, source));
    else if (value.type === "tool") {
      const pair = { ...fields, callId: value.callID, callIdKey: "callID" };
      const call = createItem({ ...pair, kind: "call" }, source);
      setToolName(call, value.tool, mode);
      const output: ItemFields = { ...pair, kind: "output", id: undefined, isModelOutput: false, answers: call };
      items.push(call);
      outputs.push(createItem(output, { ...source, parts: [] }));
    } else if (value.type === "reasoning") {
      if ((id === undefined || id === null) && !ciphertext) continue;
      const judged = judgeCiphertext(ciphertext);
      const same = items.find(
        (item) => item.kind === "reasoning" && item.id === id && item.source.namespace === source.namespace,
      );
      same?.source.parts.push({ record, pointer });
      if (!same)
        items.push(
          createItem(
            { ...fields, kind: "reasoning", idEdit: "none", facts: { isIdOptional: true }, ciphertext: judged },
            source,
          ),
        );
      else if (judged !== "missing" && same.ciphertext !== "redacted") same.ciphertext = judged;
    } else if (value.type === "step-start") {
      items.push(...outputs);
      outputs = [];
    } else if (!UNSENT_PARTS.has(value.type)) unknown.add(value, record);
  }
  return items.concat(outputs);
}
