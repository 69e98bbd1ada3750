import { createRequire } from "node:module";
import { attempt } from "../../common/errors.ts";
import { elementsOf, fieldsOf, isObject, type JsonObject, parseJson } from "../../json/value.ts";
import { emptyChat } from "./blanks.ts";
import { SNAPSHOT } from "./patch.ts";

/** The chat in a document or a snapshot line that breaks off, without its thinking and the part that it broke off in. */
export function salvagedChat(bytes: Buffer, sessionId: string): JsonObject {
  const { visit, parse } = createRequire(import.meta.url)("jsonc-parser") as typeof import("jsonc-parser");
  const text = new TextDecoder().decode(bytes);
  let soundLength = text.length;
  const onError = (_code: unknown, offset: number): void => {
    soundLength = Math.min(soundLength, offset);
  };
  attempt(() => visit(text, { onError }));
  const parsed = fieldsOf(attempt(() => parse(text.slice(0, soundLength))));
  const members = Object.entries(parsed.kind === SNAPSHOT ? fieldsOf(parsed.v) : parsed);
  const [name, value] = members.at(-1) ?? [];
  const isWhole = soundLength === text.length && parseJson(text) !== undefined;
  if (!isWhole) members.pop();
  if (!isWhole && name === "requests") members.push([name, elementsOf(value).slice(0, -1)]);
  const chat = { ...emptyChat(sessionId), ...Object.fromEntries(members) };
  // No other repair can reach what is not in the file yet, so what they would most often remove goes now.
  for (const { result } of elementsOf(chat.requests).map(fieldsOf))
    for (const round of elementsOf(fieldsOf(fieldsOf(result).metadata).toolCallRounds).filter(isObject))
      delete round.thinking;
  return chat;
}
