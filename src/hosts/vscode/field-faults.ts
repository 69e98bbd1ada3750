// Fields without which VS Code opens a chat as empty, or Copilot Chat fails before it sends anything.
import { isObject, textOf } from "../../json/value.ts";
import type { Safety } from "../../model/finding.ts";
import type { LoadFault } from "../session.ts";
import { LOST_PROMPT, lostRequest, promptOf } from "./blanks.ts";
import { metadataOf } from "./requests.ts";
import { isUnwritten, type Stored } from "./stored.ts";

function faultAt(stored: Stored, message: string, safety: Safety, action: string, value: unknown): LoadFault {
  const mend = isUnwritten(stored) ? undefined : { safety, action, edits: [stored.set(value)] };
  return { place: stored.record, pointer: stored.pointer, message, mend };
}

function* missingList(list: Stored, name: string): Generator<LoadFault> {
  if (Array.isArray(list.value)) return;
  yield faultAt(list, `${name} is no list`, list.value ? "unsafe" : "safe", "set it to an empty list", []);
}

/** A null is replaced and not removed, since later patches count on the positions in a list. */
function* nullsIn(list: Stored, name: string, blank: unknown): Generator<LoadFault> {
  for (const element of list.elements())
    if (element.value === null)
      yield faultAt(element, `${name} is null`, "safe", "put a blank one in its place", blank);
}

function* promptFaults(message: Stored): Generator<LoadFault> {
  const { parts, text } = message.fields;
  if (typeof message.value === "string" || (Array.isArray(parts) && parts.every(isObject))) return;
  const kept = textOf(text);
  if (kept === undefined)
    yield faultAt(message, "prompt is missing", "unsafe", "put a note in its place", promptOf(LOST_PROMPT));
  else
    yield faultAt(message.at("parts"), "prompt has no parts", "safe", "make them from its text", promptOf(kept).parts);
}

function* metadataFaults(metadata: Stored): Generator<LoadFault> {
  const rounds = metadata.at("toolCallRounds");
  yield* nullsIn(rounds, "round", { response: "", toolCalls: [] });
  for (const round of rounds.elements().filter(({ value }) => isObject(value))) {
    const calls = round.at("toolCalls");
    yield* missingList(calls, "toolCalls");
    yield* nullsIn(calls, "call", { id: "", name: "", arguments: "{}" });
    for (const { fields } of calls.elements()) {
      const result = metadata.at("toolCallResults").at(textOf(fields.id) ?? "");
      if (isObject(result.value)) yield* missingList(result.at("content"), "content of a tool result");
    }
  }
}

export function* fieldFaults(chat: Stored): Generator<LoadFault> {
  const requests = chat.at("requests");
  yield* missingList(requests, "requests");
  for (const [index, request] of requests.elements().entries()) {
    if (!isObject(request.value)) {
      yield faultAt(request, "request is no object", "unsafe", "put a note in its place", lostRequest(index));
      continue;
    }
    yield* promptFaults(request.at("message"));
    yield* nullsIn(request.at("response"), "part of a response", { value: "" });
    yield* nullsIn(request.at("variableData").at("variables"), "attachment", { kind: "generic", id: "", name: "" });
    yield* metadataFaults(metadataOf(request));
  }
}
