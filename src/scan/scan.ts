import type { Report } from "../model/report.ts";
import type { Paths, ScanOptions } from "./options.ts";
import { reportOf, survey } from "./survey.ts";

/** Reads files, folders and globs, or with none of them every host's default store. It writes nothing. */
export async function scan(paths: Paths = [], options: ScanOptions = {}): Promise<Report> {
  return reportOf(
    await survey([paths].flat(), options, { target: options.target, skipRules: options.skipRules }, "scan"),
  );
}
