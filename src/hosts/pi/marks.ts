// What tells pi, OpenClaw and oh-my-pi apart, whose files begin alike.
import fs from "node:fs";
import { dirname } from "node:path";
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

/** The header does not say which host wrote it, but the folder or a session lock beside it does. */
export function belongsToOpenClaw(path: string): boolean {
  const real = fs.realpathSync.native(path);
  return (
    /[\\/]agents[\\/][^\\/]+[\\/]sessions$/.test(dirname(real)) ||
    [path, real].some((each) => fs.existsSync(`${each}.lock`))
  );
}
