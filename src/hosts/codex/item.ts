import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { derivedLength } from "../../model/ids.ts";
import { createItem, type Endpoint, type Exposure } from "../../model/item.ts";
import { isKnownType, typeNamed } from "../../protocols/responses/item-types.ts";
import { wireFields, withOptionalId } from "../../protocols/responses/read-item.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { Sourced } from "../session.ts";

export interface CodexSource {
  record: RecordRef;
  form: "line" | "bare-line" | "compacted" | "compacted-with-metadata";
  startsTurn: boolean;
  hasRoomForCallId?: boolean;
}

export type CodexItem = Sourced<CodexSource>;

/** Codex puts its own context into user messages, and a rollback does not count those as turns. */
const HOST_CONTEXT =
  /^\s*(<(environment_context|user_instructions|turn_aborted|user_shell_command|skill|subagent_notification)>|# AGENTS\.md)/;

/** Codex sends only an ID with text on both sides of its first underscore. One that is no string costs the line. */
function idExposure(id: unknown, type: string): Exposure {
  if (typeof id !== "string") return type === "reasoning" ? "withheld" : "sent";
  const underscore = id.indexOf("_");
  return underscore > 0 && underscore < id.length - 1 ? "sent" : "withheld";
}

export function rolloutItem(
  value: JsonObject,
  source: Omit<CodexSource, "startsTurn">,
  pointer: string,
  endpoint: Endpoint,
  mode: TextPolicy,
): CodexItem {
  const firstText = textOf(fieldsOf(elementsOf(value.content)[0]).text) ?? "";
  const startsTurn = value.role === "user" && !HOST_CONTEXT.test(firstText);
  const item = createItem(withOptionalId(wireFields(value, source.record, pointer, endpoint, mode)), {
    ...source,
    startsTurn,
  } as CodexSource);
  const { id, type = "", callId } = item;
  // An unknown item is not judged, but it still follows the reasoning before it.
  if (!isKnownType(textOf(value.type) ?? "")) item.kind = "unknown";
  item.needsNoOutput = true;
  item.idExposure = idExposure(id, type);

  // A line keeps its length. Removing an ID always fits, and makes room for a longer call ID.
  const idLength = textOf(id)?.length ?? 0;
  const fitsHash = idLength >= derivedLength(typeNamed(type).prefix ?? "") && item.kind !== "compaction";
  if (type !== "reasoning") item.idEdit = fitsHash ? "either" : "remove";
  const room = (textOf(callId)?.length ?? 0) + (typeof id === "string" ? '"id":"",'.length + idLength : 0);
  item.source.hasRoomForCallId = room >= derivedLength("call");
  return item;
}
