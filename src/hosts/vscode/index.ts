import { fieldsOf, type JsonObject } from "../../json/value.ts";
import type { Host } from "../host.ts";
import { keepLaterTurns } from "./later-turns.ts";
import { chatUser } from "./live.ts";
import { isPatch, isSnapshot } from "./patch.ts";
import { defaultStores, homeOf, sessionEntries } from "./places.ts";
import { idOf, readDocument, readLog, readRemnant } from "./read-chat.ts";
import { resume } from "./workspace.ts";

function isChat({ requests, responderUsername, sessionId, creationDate }: JsonObject): boolean {
  const isDated = typeof sessionId === "string" && typeof creationDate === "number";
  return typeof responderUsername === "string" ? requests !== undefined || isDated : isDated && Array.isArray(requests);
}

const liesInStore = (path: string): boolean => /\.jsonl?$/.test(path) && homeOf(path) !== undefined;

export const vscode: Host = {
  name: "vscode",
  lines: {
    opensWith: (first, path) => isSnapshot(first) && (isChat(fieldsOf(first.v)) || liesInStore(path)),
    holds: (records, path) => records.some((each) => isPatch(each) && (each.k[0] === "requests" || liesInStore(path))),
    idOf: (first, path) => idOf(fieldsOf(first.v), path),
    read: readLog,
  },
  document: {
    holds: (value, path) => isChat(fieldsOf(value)) || (liesInStore(path) && "requests" in fieldsOf(value)),
    idOf: (value, path) => idOf(fieldsOf(value), path),
    read: readDocument,
  },
  remnant: { liesAt: liesInStore, read: readRemnant },
  defaultStores,
  sessionEntries,
  inUse: chatUser,
  reminder: (path) => homeOf(path) && "In VS Code, pick the chat by its title in the Chat view's list of sessions.",
  keepLaterTurns,
  resume,
};
