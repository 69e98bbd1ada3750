import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { RecordedError } from "../../model/turn.ts";

/** The other kinds that Codex names are limits, sign-in, capacity, policy or its own sandbox. */
const MAY_BE_THE_HISTORY = new Set(["other", "bad_request", "context_window_exceeded", "invalid_prompt"]);

/** Codex files these under `other`, as it does the bare body of a 400. */
const OWN_TROUBLE = /^(Missing environment variable|Fatal error|internal error|sandbox error|unsupported operation)/i;

/** Codex's words for a 400 over an image, in place of the endpoint's. */
const INVALID_IMAGE = /^(Image poisoning|Invalid image in your last message)/;

export function recordedError({ message, codex_error_info: kind }: JsonObject): RecordedError {
  const text = textOf(message) ?? "";
  const status = fieldsOf(Object.values(fieldsOf(kind))[0]).http_status_code;
  return {
    text: INVALID_IMAGE.test(text) ? "The image data does not represent a valid image" : text,
    status: typeof status === "number" ? status : undefined,
    isElsewhere: (typeof kind === "string" && !MAY_BE_THE_HISTORY.has(kind)) || OWN_TROUBLE.test(text),
  };
}
