import { relative } from "node:path";
import type { Finding, Report, SessionReport } from "../model/report.ts";
import { withSlashes } from "../scan/ignore.ts";

/** Code-scanning tools match files by their path from the checkout, with forward slashes. */
export function checkoutPath(path: string): string {
  return withSlashes(relative("", path)) || ".";
}

export interface OpenFinding {
  finding: Finding;
  path: string;
  text: string;
}

function annotationText({ message, row }: Finding, { id }: SessionReport): string {
  return row === undefined ? message : `${message} (session ${id}, row ${row})`;
}

/** What a repair has fixed is no longer in the file, so it gets no annotation. */
export function openFindings({ sessions }: Report): OpenFinding[] {
  return sessions.flatMap((session) =>
    session.findings
      .filter(({ fixed }) => !fixed)
      .map((finding) => ({
        finding,
        path: checkoutPath(finding.path ?? session.path),
        text: annotationText(finding, session),
      })),
  );
}
