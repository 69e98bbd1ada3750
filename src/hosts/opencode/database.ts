// Only `session`, `message`, `part` and `session_message` are ever read: other tables hold sign-in data.
import { StoreError } from "../../common/errors.ts";
import { refuseOversized } from "../../common/limits.ts";
import { parseRecord } from "../../json/parse.ts";
import { isObject, type JsonObject } from "../../json/value.ts";
import { rowRef } from "../../storage/record.ts";
import type { Database } from "../../storage/sqlite/database.ts";
import { bytesOf } from "../../storage/sqlite/rows.ts";
import type { DatabaseReader } from "../host.ts";
import type { Message } from "./conversation.ts";
import { toSession } from "./replay.ts";

const ID_AND_DATA = "CAST(id AS BLOB) AS key, CAST(data AS BLOB) AS data";

function parseRow(id: string, json: Buffer): JsonObject {
  refuseOversized(json.length, `row ${id}`);
  const value = parseRecord(json);
  if (!isObject(value)) throw new StoreError(`row ${id} is not valid JSON`);
  return value;
}

function* messagesOf(
  database: Database,
  session: string,
  substitutes?: ReadonlyMap<string | number, Buffer>,
): Generator<Message> {
  for (const message of database.all(
    `SELECT ${ID_AND_DATA} FROM message WHERE session_id = ? ORDER BY time_created, id`,
    session,
  )) {
    const id = String(message.key);
    const parts = database.all(`SELECT ${ID_AND_DATA} FROM part WHERE message_id = ? ORDER BY id`, id).map((part) => {
      const row = String(part.key);
      return {
        value: parseRow(row, substitutes?.get(row) ?? bytesOf(part.data)),
        record: rowRef(database.path, row),
        pointer: "",
      };
    });
    yield { id, info: parseRow(id, bytesOf(message.data)), record: rowRef(database.path, id), parts };
  }
}

function usesNewerEngine(database: Database, session: string): boolean {
  if (!database.columnsOf("session_message").includes("type")) return false;
  return (
    database.all("SELECT 1 FROM session_message WHERE session_id = ? AND type = 'assistant' LIMIT 1", session).length >
    0
  );
}

export const opencodeDatabase: DatabaseReader = {
  table: { name: "part", sessionColumn: "session_id", rowColumn: "id", columns: { data: "TEXT" } },
  recognises: (database) =>
    ["id", "message_id", "session_id", "data"].every((name) => database.columnsOf("part").includes(name)) &&
    ["session", "message"].every((table) => database.columnsOf(table).includes("id")),
  sessionIds: (database) =>
    database.all("SELECT CAST(id AS BLOB) AS key FROM session ORDER BY id").map(({ key }) => String(key)),
  read(database, id, mode, substitutes) {
    const [row] = database.all("SELECT CAST(version AS BLOB) AS version FROM session WHERE id = ?", id);
    const session = toSession(
      { id, version: String(row?.version), messages: messagesOf(database, id, substitutes) },
      mode,
    );
    if (usesNewerEngine(database, id))
      session.unchecked?.push("it has turns in session_message, whose format is unsupported");
    return session;
  },
  jsonOf: (row) => bytesOf(row.data),
  rowFor: (json) => ({ data: json }),
};
