// Histories that an application stores in an endpoint's own words. Each dialect is a format of the report.
import { fieldsOf, type JsonObject } from "../../json/value.ts";
import { type Dialect, Marks, type Verdict } from "../../protocols/dialect.ts";
import type { ListedHistory } from "../../protocols/history.ts";
import type { DocumentReader, Host, LinesFile, LinesReader } from "../host.ts";
import { idFromName } from "../locations.ts";
import type { Reading } from "../session.ts";
import { OTHER_KIND } from "../session.ts";
import { historyIn, replayOf } from "./containers.ts";
import { readItemLines, readRequestLog } from "./lines.ts";

const FORMATS = { responses: "responses", "camel-case": "agents-sdk", messages: "messages", chat: "chat" } as const;
const MIXED = { reason: "it mixes the items of two protocols, so there is no telling which endpoint it is for" };

function readLines(file: LinesFile, dialect: Dialect): Reading {
  const log = readRequestLog(file);
  if (log) return log;
  const [session, verdict] = readItemLines(file, dialect);
  if (verdict === "mixed") return MIXED;
  if (verdict === dialect) return session;
  return verdict ? { belongsTo: FORMATS[verdict] } : OTHER_KIND;
}

function verdictOn(value: unknown): Verdict {
  return Array.isArray(value) ? Marks.of(value).verdict : historyIn(fieldsOf(value))?.dialect;
}

function verdictOnLines(records: readonly JsonObject[]): Verdict {
  return Marks.of(records).verdict ?? records.map(verdictOn).find(Boolean);
}

const idOf = (_: unknown, path: string): string => idFromName(path);

export function rawReaders(dialect: Dialect): { name: string; lines: LinesReader; document: DocumentReader } {
  // Someone must claim a mixed list, in order to say what is wrong with it.
  const isOwn = (verdict: Verdict): boolean => verdict === dialect || (verdict === "mixed" && dialect === "responses");
  return {
    name: FORMATS[dialect],
    lines: { holds: (records) => isOwn(verdictOnLines(records)), idOf, read: (file) => readLines(file, dialect) },
    document: {
      holds: (value) => isOwn(verdictOn(value)),
      idOf,
      read({ value, ref }, { mode }) {
        if (verdictOn(value) === "mixed") return MIXED;
        const history: ListedHistory | undefined = Array.isArray(value)
          ? { dialect, values: value, pointer: "" }
          : historyIn(fieldsOf(value));
        return history ? { id: idFromName(ref.path), replays: [replayOf(history, ref, mode)] } : OTHER_KIND;
      },
    },
  };
}

export const RAW_HOSTS: readonly Host[] = [rawReaders("responses"), rawReaders("messages"), rawReaders("chat")];
