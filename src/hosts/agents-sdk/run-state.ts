import { elementsOf, fieldsOf, isObject, type JsonObject } from "../../json/value.ts";
import { walk } from "../../json/walk.ts";
import type { TextPolicy } from "../../model/content.ts";
import { isCall, isOverlong, numbered } from "../../model/item.ts";
import { repeatedIds } from "../../model/metrics.ts";
import { numberResponses, pairCalls } from "../../protocols/pairing.ts";
import { camelCaseItem, spreadProtocol } from "../../protocols/responses/camel-case.ts";
import type { ListItem } from "../../protocols/responses/item-list.ts";
import type { RecordRef } from "../../storage/record.ts";
import { idFromName } from "../locations.ts";
import type { StoredSession } from "../session.ts";
import { storedReplay } from "../session.ts";
import { runStateEdits } from "./run-state-edits.ts";

const NEWEST_MINOR_VERSION = 22;

/** These hold positions or copies whose repair was never tried against the SDK. */
const UNTRIED_FIELDS = [
  "currentTurnDeferredSessionItemIndexes",
  "currentTurnBlockedSessionStartIndex",
  "currentTurnSessionWriteCompactedItemCount",
  "pendingSessionHistoryTransaction",
  "pendingSessionWrite",
];

export function isRunState(value: unknown): value is JsonObject {
  return (
    isObject(value) &&
    typeof value.$schemaVersion === "string" &&
    "originalInput" in value &&
    Array.isArray(value.generatedItems)
  );
}

function nextRequest(state: JsonObject, record: RecordRef, mode: TextPolicy): ListItem[] {
  return ["originalInput", "generatedItems", "pendingInput"].flatMap((list) =>
    elementsOf(state[list]).flatMap((entry, index) => {
      const isWrapped = isObject(entry) && "rawItem" in entry;
      const value = isWrapped ? entry.rawItem : entry;
      if (!isObject(value) || fieldsOf(entry).type === "tool_approval_item") return [];
      return [
        camelCaseItem({ value, place: record, pointer: `/${list}/${index}${isWrapped ? "/rawItem" : ""}` }, mode),
      ];
    }),
  );
}

function whyReadOnly(state: JsonObject, items: readonly ListItem[]): string | undefined {
  const minor = /^1\.(\d+)$/.exec(String(state.$schemaVersion))?.[1];
  if (minor === undefined || Number(minor) > NEWEST_MINOR_VERSION) return "its schema version is newer than 1.22";
  if (state.conversationId || state.previousResponseId) return "the server holds the rest of its conversation";
  const untried = UNTRIED_FIELDS.find((field) => state[field] !== undefined && state[field] !== null);
  if (untried) return `it has ${untried}`;
  if (Object.keys(fieldsOf(state.pendingAgentToolRuns)).length > 0) return "it has nested agent runs pending";

  const calls = items.filter(isCall);
  const overlong = new Set<unknown>(calls.map(({ callId }) => callId).filter(isOverlong));
  for (const { key, value } of overlong.size > 0 ? walk(state) : [])
    if ((key === "callerId" || key === "caller_id") && overlong.has(value))
      return "a caller names a call that needs a new ID";
  const repeats = repeatedIds(calls);
  const isAmbiguous = (call: ListItem): boolean => !call.callId || repeats.get(call)?.callId === call.callId;
  const generated = calls.filter(({ pointer }) => pointer.startsWith("/generatedItems/"));
  return generated.some(isAmbiguous) ? "its approvals cannot tell its calls apart" : undefined;
}

export function readRunState(state: JsonObject, record: RecordRef, mode: TextPolicy): StoredSession {
  const items = numbered(nextRequest(state, record, mode));
  numberResponses(items);
  pairCalls(items);
  const isFragment = Boolean(state.conversationId || state.previousResponseId);
  const replay = {
    items,
    isFragment,
    protocol: spreadProtocol(items),
    changes: ["drop", "set-id"],
    followerIds: "rewrite",
    orphanRepair: "none",
  } as const;
  return {
    id: idFromName(record.path),
    replays: [storedReplay(replay, (changes) => [{ record, edits: runStateEdits(state, items, changes) }])],
    readOnlyReason: whyReadOnly(state, items),
  };
}
