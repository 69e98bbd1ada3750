import { FAULTS, type Fault } from "./faults.ts";

/** What can be read from an endpoint's error. The text itself is not kept, since it may quote the conversation. */
export interface Refusal {
  fault: Fault;
  /** The N of `input[N]`. */
  inputIndex: number | undefined;
  /** The length that the endpoint found too long. */
  length: number | undefined;
  namedId: string | undefined;
  /** It objects to an ID's prefix or characters, which only OpenAI's endpoints are known to do. */
  isAboutIdShape: boolean;
}

const MAX_ERROR_LENGTH = 8192;

/** Undoes what JSON wrapping, terminals and editors do to an error on its way here. */
function normalised(text: string): string {
  return text
    .slice(0, MAX_ERROR_LENGTH)
    .replace(/\\+u0027|&#39;|[‘’`]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\\+n|[\s│┃]+/g, " ")
    .replace(/ +/g, " ")
    .replaceAll("\\", "");
}

function numberIn(text: string, pattern: RegExp): number | undefined {
  const digits = pattern.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Undefined for quota, network, sign-in and other errors that are not about the replay. */
export function parseRefusal(errorText: string): Refusal | undefined {
  const text = normalised(errorText);
  const fault = FAULTS.find(({ pattern }) => pattern.test(text));
  if (!fault) return undefined;
  const named = /(?:item (?:with id )?'|\.id': ')([^' ]+)'|(?:for item|found with id) ([^'" ]+?)\.?(?:[ "]|$)/i.exec(
    text,
  );
  return {
    fault,
    inputIndex: numberIn(text, /input\[(\d+)\]/),
    length: numberIn(text, /got a string with length (\d+)/),
    namedId: named?.[1] ?? named?.[2],
    isAboutIdShape: /expected an id that|invalid_id_prefix/i.test(text),
  };
}

/** The faults that a pasted error may stand for. */
export function faultsBehind(errorText: string): Fault[] {
  const certain = parseRefusal(errorText)?.fault;
  const text = normalised(errorText);
  return certain ? [certain] : FAULTS.filter(({ hint }) => hint?.test(text));
}
