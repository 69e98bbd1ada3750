// What can be told from an error's words, whichever endpoint or host wrote them.
import type { OutsideCause } from "../model/turn.ts";

const MAX_ERROR_LENGTH = 8192;

/** Undoes what JSON wrapping, terminals and editors do to an error on its way here. */
export function normalised(text: string): string {
  return text
    .slice(0, MAX_ERROR_LENGTH)
    .replace(/\\+u0027|\\+u0060|&#39;|[‘’`]/g, "'")
    .replace(/\\+u003e|&gt;/g, ">")
    .replace(/[“”]/g, '"')
    .replace(/\\+n|[\s│┃]+/g, " ")
    .replace(/ +/g, " ")
    .replaceAll("\\", "");
}

/** Whether normalised text says more than that a request was bad. Names of fields and codes say nothing. */
export function givesReason(text: string): boolean {
  const rest = text.replace(
    /"\w+" ?:|\S*[/_]\S*|\(?request.id.*|bad request|invalid request|\(?no body\)?|\b(\w*error|status|code|http|unexpected|execution|failed|null)\b/gi,
    "",
  );
  return /\p{L}{2}/u.test(rest);
}

/** The number that the first matching group holds. */
export function numberIn(text: string, pattern: RegExp): number | undefined {
  const digits = pattern.exec(text)?.slice(1).find(Boolean);
  return digits === undefined ? undefined : Number(digits.replaceAll(",", ""));
}

export function statusIn(text: string): number | undefined {
  return numberIn(
    text,
    /(?:^|error:? |status(?:[ _]?code)?"?[:=]? ?|http |"code": ?|\()([45]\d\d)\b(?![.,-]\d| tokens)/i,
  );
}

const OUTSIDE_CAUSES: [OutsideCause, RegExp][] = [
  [
    "quota",
    /quota|billing|budget (has been |was |is )?exceeded|max.budget|(account|wallet) balance|arrears|free tier|payment|credits?\b|insufficient.(balance|funds)|(usage|spend(ing)?|budget|plan|monthly|weekly|daily).limit|premium request|subscription|extra usage|hit your limit/i,
  ],
  [
    "rate",
    /rate.?limit|too many requests|throttl|per min|\b[tr]pm\b|resource.exhausted|too many tokens, please wait|cooldown/i,
  ],
  [
    "sign-in",
    /unauthori[sz]ed|authenticat|authorization|forbidden|permission.denied|access.denied|api.?key|credentials?\b|only authorized|(account|key).{0,30}(suspended|deactivated|disabled)|(log|sign)(ged|ed)?.?in\b|oauth|(access|refresh|security|ide).token|token.{0,12}(expired|invalid|revoked)|(expired|invalid).token|not authorized|organization .{0,30}(disabled|verified)|(location|region|country).{0,30}not supported/i,
  ],
  [
    "server",
    /overloaded|internal.(server.)?error|server.(had an )?error|unavailable|bad gateway|high demand|at capacity|an error occurred while processing|try again later|upstream.(connect|error)|\bapi_error\b(?!.*\b4\d\d\b)/i,
  ],
  [
    "network",
    /\bE(CONN\w+|TIMEDOUT|NOTFOUND|PIPE|AI_AGAIN|NETUNREACH|HOSTUNREACH)\b|network|fetch failed|failed to fetch|socket|connection.(error|failed|lost|reset|refused|closed|was)|(unable|failed|cannot|could not).{0,4}connect|timed? ?out|disconnected|\bterminated\b|stream (closed|ended|error)|premature|error sending request|certificate|\b(tls|ssl|dns)\b|aborted|cancel+ed|other side closed|unexpected end of json|ended without/i,
  ],
  [
    "settings",
    /model.{0,80}(not.(found|supported|available|accessible|enabled)|does not (exist|support)|deprecated|decommissioned|no longer (supported|available))|tool names must be unique|(unknown|unsupported|invalid|no such|not a valid).model|supported (api )?models?( names)? are|model_not|no endpoints found|(unknown|unsupported|unrecognized).(parameter|value|request argument)|invalid schema for|\btools(\[\d+\]|\.\d+)|'tools'|tool_choice|max_(output_|completion_)?tokens|budget_tokens|temperature|reasoning.effort|instructions are|anthropic-beta|integration.id|editor-version|is not a function|cannot read properties|is not an object/i,
  ],
];

function causeOfStatus(status: number | undefined): OutsideCause | undefined {
  if (status === undefined || status < 401 || status === 413 || status === 422) return undefined;
  if (status >= 500) return "server";
  return (
    ({ 401: "sign-in", 402: "quota", 403: "sign-in", 408: "network", 429: "rate", 499: "network" } as const)[status] ??
    "settings"
  );
}

/** Takes normalised text. A URL or a path in it may hold any word, so those are left out. */
export function outsideCause(text: string, status: number | undefined): OutsideCause | undefined {
  const words = text.replace(/https?:\/\/\S+|\S*\/\S+\/\S+/g, " ");
  const isTurnedDown = status === 400 || status === 413 || status === 422;
  // Hosts wrap a plain 400 in words of their own about streams and servers.
  const candidates = OUTSIDE_CAUSES.filter(([cause]) => !isTurnedDown || (cause !== "network" && cause !== "server"));
  return candidates.find(([, pattern]) => pattern.test(words))?.[0] ?? causeOfStatus(status);
}
