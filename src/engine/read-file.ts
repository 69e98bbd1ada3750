// Tells by content what a file is, and hands it to the host that knows it.
import type { Host, StoredSession } from "../hosts/host.ts";
import { HOSTS } from "../hosts/index.ts";
import { StoreError } from "../storage/errors.ts";
import type { SessionFiles } from "../storage/files.ts";
import { parseRecord } from "../storage/json/parse.ts";
import { skipSpace } from "../storage/json/scanner.ts";
import { isObject, type JsonObject } from "../storage/json/value.ts";
import { recordsOf } from "../storage/jsonl.ts";
import { linesOf } from "../storage/lines.ts";

export interface HostedSession {
  host: Host;
  session: StoredSession;
}

/** A string says why the file is no session. */
export type Reading = HostedSession | string;

const OTHER_KIND = "valid JSON, but no session of a known format";

function firstHost(read: (host: Host) => StoredSession | undefined): HostedSession | undefined {
  for (const host of HOSTS) {
    const session = read(host);
    if (session) return { host, session };
  }
  return undefined;
}

interface Opening {
  /** Undefined if the first line does not parse. */
  first: unknown;
  hasMoreLines: boolean;
  /** Whether the line after a broken first one is a record of its own, as in JSONL but not in indented JSON. */
  isSecondRecord: boolean;
}

function openingOf(path: string, files: SessionFiles): Opening | undefined {
  let opening: Opening | undefined;
  for (const { bytes } of linesOf(path, files.content(path))) {
    const start = skipSpace(bytes, 0);
    if (start === bytes.length) continue;
    if (opening) {
      const isSecondRecord = opening.isSecondRecord && isObject(parseRecord(bytes));
      return { first: opening.first, hasMoreLines: true, isSecondRecord };
    }
    if (/^(\xff\xfe|\xfe\xff|[[{]\0[^\0]|\0[[{]\0)/.test(bytes.toString("latin1", 0, 3)))
      throw new StoreError("the file is UTF-16, which no host reads; save it as UTF-8");
    const first = parseRecord(bytes);
    const mayBeDamagedRecord = first === undefined && !/^(\[|\{\s*$)/.test(bytes.toString("latin1", start, start + 80));
    opening = { first, hasMoreLines: false, isSecondRecord: mayBeDamagedRecord };
  }
  return opening;
}

export function readFile(path: string, files: SessionFiles): Reading {
  const opening = openingOf(path, files);
  if (!opening) return "the file is empty";
  const asLines = (first: JsonObject): HostedSession | undefined =>
    firstHost((host) => host.readLines?.({ path, files, first }));
  const asDocument = (): HostedSession | undefined => {
    const document = files.document(path);
    return firstHost((host) => host.readDocument?.(document, files));
  };

  const { first, hasMoreLines, isSecondRecord } = opening;
  if (first !== undefined)
    return (hasMoreLines ? undefined : asDocument()) ?? (isObject(first) ? asLines(first) : undefined) ?? OTHER_KIND;
  try {
    return asDocument() ?? OTHER_KIND;
  } catch (error) {
    const [record] = isSecondRecord && !/\.json$/i.test(path) ? recordsOf(path, files.content(path), []) : [];
    if (!record) throw error;
    const reading = asLines(record.value);
    if (!reading) throw new StoreError("its first line is damaged, and the rest is no session without it");
    return reading;
  }
}
