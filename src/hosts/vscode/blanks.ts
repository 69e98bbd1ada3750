// The least that VS Code will load, to stand in for what a damaged file has lost.
import type { JsonObject } from "../../json/value.ts";
import { NOTE_START } from "../../model/content.ts";

export const LOST_PROMPT = `${NOTE_START}this prompt was lost from the file]`;

/** VS Code sends a prompt's `parts`, and only shows its `text`. */
export function promptOf(text: string): JsonObject {
  const range = { start: 0, endExclusive: text.length };
  const editorRange = { startLineNumber: 1, startColumn: 1, endLineNumber: 1, endColumn: text.length + 1 };
  return { text, parts: [{ range, editorRange, text, kind: "text" }] };
}

export function lostRequest(index: number): JsonObject {
  return {
    requestId: `request_lost_${index}`,
    message: promptOf(LOST_PROMPT),
    variableData: { variables: [] },
    response: [],
  };
}

/** Later patches set members of `inputState`, and VS Code cannot save a chat whose `inputState` lacks these. */
export function emptyChat(sessionId: string): JsonObject {
  const inputState = {
    attachments: [],
    mode: { id: "agent", kind: "agent" },
    inputText: "",
    selections: [],
    contrib: {},
  };
  return {
    version: 3,
    sessionId,
    initialLocation: "panel",
    responderUsername: "GitHub Copilot",
    inputState,
    requests: [],
  };
}
