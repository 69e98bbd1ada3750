import { isAscii } from "node:buffer";
import { StoreError } from "../../storage/errors.ts";
import { fieldsOf, type JsonObject, parseJson, textOf } from "../../storage/json/value.ts";
import { type JsonRecord, recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { LinesFile, StoredSession } from "../host.ts";
import { type Dialect, isHeader } from "./dialect.ts";
import { pathToLeaf, toSession } from "./replay.ts";
import { Transcript } from "./transcript.ts";

const isPlain = (value: unknown): boolean => typeof value !== "string" || !/[\u0080-\uffff]/.test(value);

/** Tool results are most of a file and only their IDs matter, so their text need not be decoded properly. */
function exactEnough({ value, bytes }: JsonRecord): JsonObject {
  const message = fieldsOf(value.message);
  const isResult =
    message.role === "toolResult" && isPlain(message.toolCallId) && isPlain(value.id) && isPlain(value.parentId);
  return isResult || isAscii(bytes) ? value : fieldsOf(parseJson(bytes.toString()));
}

/** `dialectAfter` can refine the dialect by what the file turned out to hold. */
export function readTranscriptFile(
  { path, files }: LinesFile,
  dialect: Dialect,
  dialectAfter = (): Dialect => dialect,
): StoredSession | undefined {
  const damages: Damage[] = [];
  const transcript = new Transcript(dialect);
  let id: string | undefined;
  for (const record of recordsOf(path, files.content(path), damages, "latin1")) {
    const value = exactEnough(record);
    if (dialect.disowns?.(value)) return undefined;
    if (isHeader(value)) id ??= textOf(value.id);
    transcript.add(value, record.ref);
  }
  if (id === undefined) throw new StoreError("the session's header line is missing or damaged");
  return { ...toSession(id, transcript, pathToLeaf(transcript), dialectAfter()), damages };
}
