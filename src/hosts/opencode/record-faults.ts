// Files and rows that opencode cannot parse, as a crash leaves them. One is enough to stop the whole session.
import { bomLength, parseRecord } from "../../json/parse.ts";
import { isObject, type JsonObject } from "../../json/value.ts";
import type { LoadFault } from "../session.ts";
import { faultAt, removal, type Stored } from "./conversation.ts";

const HOLDS_NOTHING = /^(null|\[\])?$/;

/**
 * Reports a record that is no object, and gives what it will be once mended.
 * `rebuild` makes one up from its surroundings. Without that, the record is removed.
 */
export function loadRecord(
  { at, value, bytes }: Stored,
  what: string,
  faults: LoadFault[],
  rebuild?: () => JsonObject,
): JsonObject | undefined {
  if (isObject(value)) return value;
  const text = bytes?.toString("utf8", bomLength(bytes)).replaceAll("\0", "") ?? JSON.stringify(value ?? null);
  const { record } = at;
  const inner = parseRecord(Buffer.from(text));
  if (isObject(inner)) {
    const edits = [{ record, replaceWith: inner }];
    const mend = { safety: "safe", action: "remove the stray bytes", edits } as const;
    faults.push(faultAt(at, "", `${what} has NUL bytes or a byte order mark`, mend));
    return inner;
  }
  const isEmpty = HOLDS_NOTHING.test(text.trim());
  const rebuilt = rebuild?.();
  faults.push(
    faultAt(at, "", `${what} is ${isEmpty ? "empty" : "no whole JSON object"}`, {
      safety: isEmpty ? "safe" : "unsafe",
      action: rebuilt ? `rebuild the ${what} from the records around it` : `remove the ${what}`,
      edits: [rebuilt ? { record, replaceWith: rebuilt } : removal(at)],
    }),
  );
  return rebuilt;
}
