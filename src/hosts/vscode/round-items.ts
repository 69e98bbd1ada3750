// The items of one round: thinking, text, calls and their results.
import { isObject, textOf } from "../../json/value.ts";
import { setArgumentText, setToolName } from "../../model/content.ts";
import { type Exposure, isSent } from "../../model/item.ts";
import { judgeCiphertext } from "../../protocols/responses/ciphertext.ts";
import { addResult } from "./content.ts";
import type { ChatItem, History, Position } from "./history.ts";
import { resultsOf, stoppedAtLimit } from "./requests.ts";
import { modelOf } from "./route.ts";
import type { Stored } from "./stored.ts";

/** Copilot Chat makes a call's stored ID unique with this and a number, and takes both off before sending. */
export const ID_SUFFIX = /__vscode-.*/s;

const carriesOn = ({ requests }: History, { request }: Position): boolean =>
  request === requests.at(-1) && stoppedAtLimit(request);

function thinkingExposure(history: History, at: Position, round: Stored): Exposure {
  const { protocol, provider } = at.route;
  const takesThinkingBack = provider === "copilot" && (protocol === "responses" || protocol === "messages");
  if (!takesThinkingBack || !round.at("thinking").fields.encrypted) return "withheld";
  if (carriesOn(history, at)) return "sent";
  const model = modelOf(round.fields);
  if (model === undefined) return "withheld";
  return model === history.next.model && history.next.provider === "copilot" ? "sent" : "dormant";
}

function addCall(history: History, at: Position, stored: Stored): ChatItem {
  const callId = textOf(stored.fields.id)?.replace(ID_SUFFIX, "");
  const call = history.add(at, stored, { kind: "call", callId, callIdKey: "id", needsNoOutput: true });
  setToolName(call, stored.fields.name, history.policy);
  // On Messages, arguments that do not parse are sent as an empty object.
  setArgumentText(call, stored.fields.arguments, history.policy, history.next.protocol === "chat");
  return call;
}

/** A call with no result is left out, unless it is yet to be run or the server may be waiting for a result. */
function addOutput(history: History, at: Position, round: Stored, call: ChatItem): void {
  const id = textOf(call.source.stored.fields.id);
  const result = id ? resultsOf(at.request).at(id) : undefined;
  if (result?.value) {
    addResult(history.add(at, result, { kind: "output", callId: call.callId, answers: call }), result, history.policy);
  } else if (!carriesOn(history, at)) {
    if (id && round.fields.statefulMarker && history.next.protocol === "responses") history.openCalls.push(call);
    else call.exposure = "absent";
  }
}

export function addRound(history: History, at: Position, round: Stored): void {
  const { response, thinking, compaction } = round.fields;
  const isCompacted = isObject(compaction) && history.next.protocol === "responses";
  if (isCompacted) history.setAllAside();
  const inputEnd = history.items.length;
  if (isCompacted) history.add(at, round.at("compaction"), { kind: "compaction", isModelOutput: true });
  if (isObject(thinking))
    history.add(at, round.at("thinking"), {
      kind: "reasoning",
      exposure: thinkingExposure(history, at, round),
      id: at.route.protocol === "responses" ? thinking.id : undefined,
      ciphertext: judgeCiphertext(thinking.encrypted),
    });
  history.addAnswer(at, round.at("response"), textOf(response));
  const calls = round
    .at("toolCalls")
    .elements()
    .map((stored) => addCall(history, at, stored));
  for (const call of calls) addOutput(history, at, round, call);
  // A round goes with the last of its calls.
  if (calls.length > 0 && !calls.some(isSent))
    for (const item of history.items.slice(inputEnd).filter(isSent)) item.exposure = "withheld";
  history.addTurn(at, round, { outcome: "answered" }, inputEnd);
}
