import type { ScanOptions } from "./options.ts";
import { buildReport, type Report } from "./result.ts";
import { type Survey, survey } from "./survey.ts";

export type Paths = string | readonly string[];

export function reportOf({ sessions, sessionCount, ...rest }: Survey): Report {
  return buildReport({ sessions: sessions.map(({ report }) => report), ...rest }, sessionCount);
}

/** Reads files, folders and globs, or with none of them every host's default store. It writes nothing. */
export async function scan(paths: Paths = [], options: ScanOptions = {}): Promise<Report> {
  return reportOf(
    await survey([paths].flat(), options, { target: options.target, skipRules: options.skipRules }, "scan"),
  );
}
