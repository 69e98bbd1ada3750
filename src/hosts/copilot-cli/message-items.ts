// The items that Copilot CLI builds from one assistant.message event.

import { elementsOf, fieldsOf, isObject, type JsonObject } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { digestOf, setToolName } from "../../model/content.ts";
import { createItem, type ItemFields } from "../../model/item.ts";
import { judgeCiphertext } from "../../protocols/responses/ciphertext.ts";
import { wireFields, withOptionalId } from "../../protocols/responses/read-item.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { Sourced } from "../session.ts";
import { RESPONSES_PROVIDER } from "./route.ts";

export interface EventSource {
  record: RecordRef;
  /** `custom_` before a custom call's ID is the host's own, and is not sent. */
  storedPrefix?: string;
  /** Every place that names a call: its request, its events, and those of a subagent that it started. */
  mentions?: { record: RecordRef; pointer: string; isKey: boolean }[];
  /** For reasoning: all that goes when it is dropped. */
  holders?: string[];
}

export type EventItem = Sourced<EventSource>;

export const ENDPOINT = "copilot";
const CUSTOM_PREFIX = "custom_";

function reasoningItems(data: JsonObject, record: RecordRef, isReplayed: boolean, mode: TextPolicy): EventItem[] {
  const holders = ["reasoningBlocks", "reasoningOpaque", "encryptedContent"]
    .filter((key) => key in data)
    .map((key) => `/data/${key}`);
  const source = { record, holders };
  const blocks = elementsOf(fieldsOf(data.reasoningBlocks).blocks).flatMap((block, index) => {
    if (fieldsOf(block).type !== "reasoning") return [];
    const fields = wireFields(fieldsOf(block), record, `/data/reasoningBlocks/blocks/${index}`, ENDPOINT, mode);
    return [createItem({ ...withOptionalId(fields), exposure: isReplayed ? "sent" : "withheld" }, source)];
  });
  if (blocks.length > 0 || !data.encryptedContent) return blocks;
  const fields: ItemFields = {
    kind: "reasoning",
    place: record,
    pointer: "/data",
    endpoint: ENDPOINT,
    isModelOutput: true,
    exposure: "withheld",
    id: data.reasoningOpaque,
    idKey: "reasoningOpaque",
    facts: { isIdOptional: true },
    ciphertext: judgeCiphertext(data.encryptedContent),
  };
  return [createItem(fields, source)];
}

function serverToolItems(data: JsonObject, record: RecordRef, mode: TextPolicy): EventItem[] {
  const { provider, items } = fieldsOf(data.serverTools);
  return elementsOf(provider === RESPONSES_PROVIDER ? items : []).flatMap((value, index) => {
    if (!isObject(value)) return [];
    const fields = wireFields(value, record, `/data/serverTools/items/${index}`, ENDPOINT, mode);
    // Their results are stored with them, so they take no part in pairing.
    const idEdit = fields.type === "reasoning" ? "none" : fields.type === "web_search_call" ? "either" : "remove";
    return [
      createItem(
        {
          ...fields,
          kind: fields.kind === "reasoning" ? "reasoning" : "other",
          isModelOutput: true,
          callId: undefined,
          idEdit,
        },
        { record },
      ),
    ];
  });
}

function callItem(request: JsonObject, record: RecordRef, pointer: string, mode: TextPolicy): EventItem {
  const stored = request.toolCallId;
  const isCustom = request.type === "custom";
  const storedPrefix = isCustom && typeof stored === "string" && stored.startsWith(CUSTOM_PREFIX) ? CUSTOM_PREFIX : "";
  const callId = typeof stored === "string" ? stored.slice(storedPrefix.length) : stored;
  const idPrefixOnCallId = isCustom ? "ctc_" : "fc_";
  const fields: ItemFields = {
    kind: "call",
    type: isCustom ? "custom_tool_call" : "function_call",
    place: record,
    pointer,
    endpoint: ENDPOINT,
    isModelOutput: true,
    id: typeof callId === "string" ? idPrefixOnCallId + callId : undefined,
    idKey: "toolCallId",
    callId,
    callIdKey: "toolCallId",
    facts: { idPrefixOnCallId, digest: digestOf(request) },
  };
  setToolName(fields, request.name, mode);
  return createItem(fields, {
    record,
    storedPrefix,
    mentions: [{ record, pointer: `${pointer}/toolCallId`, isKey: false }],
  });
}

export function messageItems(
  data: JsonObject,
  record: RecordRef,
  replaysReasoning: boolean,
  mode: TextPolicy,
): EventItem[] {
  // A message's ID is made by the host on each resume.
  const text: ItemFields = {
    kind: "text",
    place: record,
    pointer: "/data",
    endpoint: ENDPOINT,
    isModelOutput: true,
  };
  return [
    ...reasoningItems(data, record, replaysReasoning, mode),
    ...serverToolItems(data, record, mode),
    ...(data.content ? [createItem(text, { record })] : []),
    ...elementsOf(data.toolRequests).map((request, index) =>
      callItem(fieldsOf(request), record, `/data/toolRequests/${index}`, mode),
    ),
  ];
}
