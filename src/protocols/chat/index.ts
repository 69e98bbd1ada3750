import { continuesResponse, lengthFlaw, openAiNameFlaw, type Protocol, typesByKind } from "../protocol.ts";
import { CHAT_FAULTS } from "./faults.ts";

export const chat: Protocol = {
  title: "Chat Completions",
  typeOf: typesByKind({ prompt: "message", text: "message", call: "tool call", output: "tool message" }),
  opensPosition: (item, previous) => !continuesResponse(item, previous),
  demands: {
    callIdName: "tool call ID",
    callIdFlaw(callId) {
      // The limit is OpenAI's, and many compatible servers issue longer IDs themselves.
      const flaw = lengthFlaw("tool call ID", callId, 40);
      return flaw && { ...flaw, isDoubtful: true };
    },
    nameFlaw: (name) => openAiNameFlaw(name, 64),
    argumentFlaws: {
      "not-json": { message: "arguments are not JSON", isDoubtful: true },
      "not-text": { message: "arguments are not a string", isDoubtful: true },
    },
    needsAdjacentOutputs: true,
    maxLength: { call: 1_048_576, output: 10_485_760 },
  },
  faults: CHAT_FAULTS,
};
