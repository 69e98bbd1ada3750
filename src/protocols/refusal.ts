import type { OutsideCause, RecordedError } from "../model/turn.ts";
import { LOAD_FAULTS, NO_CAUSE, SIZE_FAULTS } from "./common-faults.ts";
import { givesReason, normalised, numberIn, outsideCause, statusIn } from "./error-text.ts";
import type { Fault } from "./fault.ts";
import { PROTOCOLS } from "./index.ts";

/** The most specific wording comes first, because endpoints wrap any of them in the code of the last. */
export const FAULTS: readonly Fault[] = [
  ...Object.values(PROTOCOLS).flatMap(({ faults }) => faults),
  ...SIZE_FAULTS,
  ...LOAD_FAULTS,
  NO_CAUSE,
];

/** What can be read from an endpoint's error. The text itself is not kept, since it may quote the conversation. */
export interface Refusal {
  fault: Fault;
  /** False if its words are unknown, so that it may as well be about something other than the history. */
  isKnown: boolean;
  /** It gives a reason, in words that are unknown. */
  isUnknownReason: boolean;
  /** The N of `input[N]` or `messages.N`. */
  position: number | undefined;
  /** The line of the store that a host names. */
  line: number | undefined;
  /** The length that the endpoint found too long. */
  length: number | undefined;
  /** For a request that is too large: the limit, and how large it was, in the error's own unit. */
  limit: number | undefined;
  amount: number | undefined;
  namedId: string | undefined;
  /** It objects to an ID's prefix or characters, which only OpenAI's endpoints are known to do. */
  isAboutIdShape: boolean;
}

function refusalIn(text: string, fault: Fault | undefined): Refusal {
  const named = /(?:item (?:with id )?'|\.id': ')([^' ]+)'|(?:for item|found with id) ([^'" ]+?)\.?(?:[ "]|$)/i.exec(
    text,
  );
  const megabytes = numberIn(text, /(?:limit|maximum|max)\D{0,20}(\d+) ?MB/i);
  return {
    fault: fault ?? NO_CAUSE,
    isKnown: fault !== undefined,
    isUnknownReason: fault === undefined && givesReason(text),
    position: numberIn(text, /\b(?:input|messages|contents)(?:\[(\d+)\]|\.(\d+))/),
    line: numberIn(text, /corrupted \(line (\d+)/i),
    length: numberIn(text, /got a string with length (\d+)/),
    limit:
      (megabytes && megabytes * 1e6) ??
      numberIn(text, /> ([\d,]{4,})|(?:limit of|limit:|length is|allowed \(|maximum (?:size )?of) ?([\d,]{4,})/i),
    amount: numberIn(
      text,
      /([\d,]{4,}) (?:tokens|bytes) >|(?:count of|count \(|resulted in|requested(?: about)?|contains) ?([\d,]{4,})/i,
    ),
    namedId: named?.[1] ?? named?.[2],
    isAboutIdShape: /expected an id that|invalid_id_prefix/i.test(text),
  };
}

/** Either the history was turned down, or the cause lies elsewhere. */
export function readError(error: RecordedError): Refusal | OutsideCause {
  const text = normalised(error.text);
  const status = error.status ?? statusIn(text);
  const outside = outsideCause(text, status) ?? (error.isElsewhere ? "settings" : undefined);
  const fault =
    FAULTS.find(({ pattern }) => pattern?.test(text)) ??
    (status === 413 ? FAULTS.find(({ name }) => name === "too-large") : undefined);
  // Limits on tokens a minute are worded as limits on size, and any error can come with an empty message.
  const yields = fault === NO_CAUSE || (fault?.step === "shrink" && (outside === "rate" || outside === "quota"));
  if (fault && !(outside && yields)) return refusalIn(text, fault);
  const refusal = refusalIn(text, undefined);
  // An unknown parameter is the settings' fault, unless it stands in an item of the history.
  return outside && !(outside === "settings" && refusal.position !== undefined) ? outside : refusal;
}

/** The faults that a pasted error may stand for. */
export function faultsBehind(errorText: string): Fault[] {
  const read = readError({ text: errorText });
  if (typeof read === "object" && read.isKnown) return [read.fault];
  const text = normalised(errorText);
  return FAULTS.filter((fault) => fault.hint?.test(text) && (fault !== NO_CAUSE || typeof read === "object"));
}
