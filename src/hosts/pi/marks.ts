// What tells pi, OpenClaw and oh-my-pi apart, whose files begin alike.
import fs from "node:fs";
import { basename, dirname } from "node:path";
import { fieldsOf, type JsonObject } from "../../json/value.ts";

export const isTitleLine = (value: JsonObject): boolean => value.type === "title" && "pad" in value;

export function marksOhMyPi(value: JsonObject): boolean {
  if (value.type === "model_change") return typeof value.model === "string" && value.modelId === undefined;
  if (value.type === "compaction") return "openaiRemoteCompaction" in fieldsOf(value.preserveData);
  return isTitleLine(value) || fieldsOf(value.message).providerPayload !== undefined;
}

export const marksOpenClaw = (value: JsonObject): boolean =>
  value.type === "custom" && value.customType === "model-snapshot";

export const isHeader = (value: JsonObject): boolean => value.type === "session" && typeof value.id === "string";

export const headerId = (value: JsonObject): string | undefined => (isHeader(value) ? String(value.id) : undefined);

/** The header does not say which host wrote it, but the folder or a session lock beside it does. */
export function belongsToOpenClaw(path: string): boolean {
  const real = fs.realpathSync.native(path);
  return (
    /[\\/]agents[\\/][^\\/]+[\\/]sessions$/.test(dirname(real)) ||
    [path, real].some((each) => fs.existsSync(`${each}.lock`))
  );
}

/** `<time>_<id>`: the name of a session's file, and of the folder that holds the sessions of its subagents. */
export const SESSION_NAME = /^\d{4}-\d\d-\d\dT[\d-]+Z_([\w-]+)/;

export const isSubagentSession = (path: string): boolean =>
  SESSION_NAME.test(basename(dirname(path))) || basename(dirname(path)) === "subagent-artifacts";

/** For a file whose first record is no header. */
export const holdsEntries = (records: readonly JsonObject[]): boolean =>
  records.some(
    (value) =>
      value.type === "message" &&
      "parentId" in value &&
      "id" in value &&
      typeof fieldsOf(value.message).role === "string",
  );
