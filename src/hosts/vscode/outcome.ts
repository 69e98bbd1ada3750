// What became of a request's last call to the model.
import { fieldsOf, isObject, type JsonObject, textOf } from "../../json/value.ts";
import type { RecordedError, Turn } from "../../model/turn.ts";
import type { Stored } from "./stored.ts";

/** The values of `modelState` for a request that is running, was cancelled, or waits for the user. */
const UNFINISHED_STATES = new Set<unknown>([0, 2, 4]);

/** The codes that are given for something other than the history. */
const ELSEWHERE =
  /^(rateLimited|quotaExceeded|networkError|offTopic|filtered|promptFiltered|refusal|length|extensionBlocked|agent_)/;

export function errorDetailsOf(request: Stored): Stored {
  return isObject(request.fields.responseErrorDetails)
    ? request.at("responseErrorDetails")
    : request.at("result").at("errorDetails");
}

function errorIn(details: JsonObject): RecordedError {
  const message = textOf(details.message) ?? "";
  // Before the reason stand an apology and request IDs, and after it may come a note on GitHub's status.
  const text = message.replace(/^[\s\S]*?\n\nReason: /, "").replace(/\n\n[^\n]*githubstatus\.com[^\n]*$/, "");
  const status = /(?:Request Failed|Server error): (\d{3})\b/.exec(text)?.[1];
  const isFlagged = details.isQuotaExceeded || details.isRateLimited || details.responseIsFiltered;
  return {
    text,
    // `badRequest` is what Copilot Chat calls a 401 or 403.
    status: status ? Number(status) : details.code === "badRequest" ? 401 : undefined,
    isElsewhere: Boolean(isFlagged) || ELSEWHERE.test(textOf(details.code) ?? ""),
  };
}

export type Ending = Pick<Turn, "outcome" | "error">;

/** Undefined if the request ran to its end. */
export function endingOf(request: Stored): Ending | undefined {
  const { value, fields: details } = errorDetailsOf(request);
  const isCancelled = details.code === "canceled" || /^Cancell?ed$/.test(textOf(details.message) ?? "");
  if (isObject(value) && !isCancelled) return { outcome: "error", error: errorIn(details) };
  const { isCanceled, modelState } = request.fields;
  const isUnfinished = isCancelled || isCanceled === true || UNFINISHED_STATES.has(fieldsOf(modelState).value);
  return isUnfinished ? { outcome: "unanswered" } : undefined;
}
