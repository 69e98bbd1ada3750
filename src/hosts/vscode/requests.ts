// A request is one prompt with all that followed it. Each of its rounds is one answer from the model.
import { elementsOf, fieldsOf, isObject, textOf } from "../../json/value.ts";
import type { Stored } from "./stored.ts";

export const metadataOf = (request: Stored): Stored => request.at("result").at("metadata");
export const roundsOf = (request: Stored): Stored[] => metadataOf(request).at("toolCallRounds").elements();

export function promptText({ fields: { message } }: Stored): string {
  return textOf(message) ?? textOf(fieldsOf(message).text) ?? "";
}

/** The answer as the chat shows it, which is sent in place of rounds where a request has none. */
export function shownText({ fields: { response } }: Stored): string {
  const pieces = elementsOf(response).map((part) => {
    if (!isObject(part)) return textOf(part);
    if (part.kind === "markdownContent") return textOf(fieldsOf(part.content).value);
    return part.kind === undefined ? textOf(part.value) : undefined;
  });
  return textOf(response) ?? pieces.join("");
}

/** If the last request stopped at the limit on tool calls, the next prompt has its last calls run. */
export const stoppedAtLimit = (request: Stored): boolean => metadataOf(request).fields.maxToolCallsExceeded === true;

export const resultsOf = (request: Stored): Stored => metadataOf(request).at("toolCallResults");

export interface Summary {
  /** The last round that it stands for. */
  round: Stored;
  text: Stored;
}

/** A summary is stored on its round, or by the request that made it, which may be a later one. */
export function lastSummary(requests: readonly Stored[]): Summary | undefined {
  const byRoundId = new Map<unknown, Stored>();
  for (const metadata of requests.map(metadataOf)) {
    const made = metadata.fields.summaries ? metadata.at("summaries").elements().at(-1) : metadata.at("summary");
    if (made?.fields.toolCallRoundId) byRoundId.set(made.fields.toolCallRoundId, made.at("text"));
  }
  return requests
    .flatMap(roundsOf)
    .map((round) => ({ round, text: byRoundId.get(round.fields.id) ?? round.at("summary") }))
    .findLast(({ text }) => textOf(text.value));
}
