import type { Report } from "../model/report.ts";

export type Paint = Record<"red" | "yellow" | "green" | "bold" | "dim", (text: string) => string>;

const plain = (text: string): string => text;
export const NO_PAINT: Paint = { red: plain, yellow: plain, green: plain, bold: plain, dim: plain };

/** What a report needs to know about the command that made it. */
export interface ReportContext {
  command: "scan" | "fix" | "strip" | "revive";
  isDryRun: boolean;
  usesUnsafeFixes: boolean;
  detail: "quiet" | "normal" | "verbose";
  paint: Paint;
  width: number;
  version: string;
  /** To build the next command: how the program was started, its paths, and the flags that should carry over. */
  program: string;
  paths: readonly string[];
  selectionFlags: readonly string[];
  backupFlags: readonly string[];
  isNarrowed: boolean;
}

export type Reporter = (report: Report, context: ReportContext) => string;
