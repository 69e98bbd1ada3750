// Tells by content what a file is, and hands it to the host that knows it.

import { StoreError } from "../common/errors.ts";
import type { Host, StoredSession } from "../hosts/host.ts";
import { HOSTS } from "../hosts/index.ts";
import { parseRecord } from "../json/parse.ts";
import { skipSpace } from "../json/scanner.ts";
import { elementsOf, isObject, type JsonObject } from "../json/value.ts";
import type { SessionFiles } from "../storage/files.ts";
import { recordsOf } from "../storage/jsonl.ts";
import { linesOf } from "../storage/lines.ts";

export interface HostedSession {
  host: Host;
  session: StoredSession;
}

/** A string says why the file is no session. */
export type Reading = HostedSession | string;

const UTF16 = /^(\xff\xfe|\xfe\xff|[[{]\0[^\0]|\0[[{]\0)/;
const OTHER_KIND = "valid JSON, but no session of a known format";

function firstHost(read: (host: Host) => StoredSession | undefined): HostedSession | undefined {
  for (const host of HOSTS) {
    const session = read(host);
    if (session) return { host, session };
  }
  return undefined;
}

/** The first two lines that are not blank, each parsed, or undefined if it does not parse. */
interface Opening {
  values: unknown[];
  /** The first line opens an array or is a lone brace, as in indented JSON but never in JSONL. */
  opensDocument: boolean;
}

function openingOf(path: string, files: SessionFiles): Opening {
  const opening: Opening = { values: [], opensDocument: false };
  for (const { bytes } of linesOf(path, files.content(path))) {
    const start = skipSpace(bytes, 0);
    if (start === bytes.length) continue;
    if (opening.values.push(parseRecord(bytes)) === 2) break;
    const head = bytes.toString("latin1", start, start + 80);
    if (UTF16.test(head)) throw new StoreError("the file is UTF-16, which no host reads; save it as UTF-8");
    opening.opensDocument = /^(\[|\{\s*$)/.test(head);
  }
  return opening;
}

export function readFile(path: string, files: SessionFiles): Reading {
  const { values, opensDocument } = openingOf(path, files);
  const [first, second] = values;
  const asLines = (record: JsonObject): HostedSession | undefined =>
    firstHost((host) => host.readLines?.({ path, files, first: record }));
  const asDocument = (): HostedSession | undefined => {
    const document = files.document(path);
    return firstHost((host) => host.readDocument?.(document, files));
  };
  if (values.length === 0) return "the file is empty";

  if (first !== undefined) {
    const reading = (values.length === 1 ? asDocument() : undefined) ?? (isObject(first) ? asLines(first) : undefined);
    // What looks like a document with something after it fails as one, and does not pass for JSONL of another kind.
    const hasTrailer = values.length > 1 && (second === undefined || isObject(elementsOf(first)[0]));
    return reading ?? (hasTrailer ? asDocument() : undefined) ?? OTHER_KIND;
  }
  try {
    return asDocument() ?? OTHER_KIND;
  } catch (error) {
    // JSONL whose first line is damaged. Taking a truncated document for that could destroy it.
    const mayBeLines = !opensDocument && !/\.json$/i.test(path) && (values.length === 1 || isObject(second));
    const [record] = mayBeLines ? recordsOf(path, files.content(path), []) : [];
    if (!record) throw error;
    const reading = asLines(record.value);
    if (!reading) throw new StoreError("its first line is damaged, and the rest is no session without it");
    return reading;
  }
}
