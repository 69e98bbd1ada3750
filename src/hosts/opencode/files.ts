// The two stores made of JSON documents: the file tree, and an export.
import { basename, dirname, join, resolve } from "node:path";
import { explained } from "../../common/errors.ts";
import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import { type JsonDocument, listFolder, type SessionFiles } from "../../storage/files.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { Conversation, Message } from "./conversation.ts";

function sessionIdOf(info: JsonObject): string | undefined {
  return /^ses_[\w-]+$/.exec(textOf(info.id) ?? "")?.[0];
}

export const isExport = (value: unknown): boolean =>
  sessionIdOf(fieldsOf(fieldsOf(value).info)) !== undefined && Array.isArray(fieldsOf(value).messages);

export const isSessionFile = (value: unknown, path: string): boolean =>
  sessionIdOf(fieldsOf(value)) !== undefined && basename(dirname(dirname(resolve(path)))) === "session";

export function exportedConversation({ value, ref: record }: JsonDocument): Conversation {
  const { info, messages } = fieldsOf(value);
  const id = sessionIdOf(fieldsOf(info)) ?? "";
  const toMessage = (message: JsonObject, index: number): Message => ({
    id: String(fieldsOf(message.info).id),
    info: fieldsOf(message.info),
    record,
    parts: elementsOf(message.parts).map((part, at) => ({
      value: fieldsOf(part),
      record,
      pointer: `/messages/${index}/parts/${at}`,
    })),
  });
  return { id, version: textOf(fieldsOf(info).version), messages: elementsOf(messages).map(fieldsOf).map(toMessage) };
}

function* documentsIn(
  folder: string,
  files: SessionFiles,
): Generator<{ id: string; value: JsonObject; record: RecordRef }> {
  const names = listFolder(folder);
  for (const name of names.filter((each) => /^[^.].*\.json$/i.test(each)).sort()) {
    const path = join(folder, name);
    const { value, ref } = explained(path, () => files.document(path));
    yield { id: name.slice(0, -".json".length), value: fieldsOf(value), record: ref };
  }
}

/** Takes `storage/session/<project>/<session>.json`, and reads its messages and parts from the folders beside. */
export function storedConversation({ value, ref }: JsonDocument, files: SessionFiles): Conversation {
  const id = sessionIdOf(fieldsOf(value)) ?? "";
  const storage = join(ref.path, "../../..");
  function* messages(sessionId: string): Generator<Message> {
    for (const message of documentsIn(join(storage, "message", sessionId), files)) {
      const parts = Array.from(documentsIn(join(storage, "part", message.id), files), (part) => ({
        ...part,
        pointer: "",
      }));
      yield { id: message.id, info: message.value, record: message.record, parts };
    }
  }
  return { id, version: textOf(fieldsOf(value).version), messages: messages(id) };
}
