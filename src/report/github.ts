import { printable } from "../common/printable.ts";
import type { Reporter } from "./context.ts";
import { count, toText } from "./layout.ts";
import { checkoutPath, openFindings } from "./open-findings.ts";

const percent = (character: string): string =>
  `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
const escapeData = (text: string): string => printable(text.replace(/[%\r\n]/g, percent));
const escapeProperty = (text: string): string => printable(text.replace(/[%\r\n:,]/g, percent));

function annotation(level: string, properties: Record<string, string | number | undefined>, message: string): string {
  const pairs = Object.entries(properties).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${escapeProperty(String(value))}`],
  );
  return `::${level} ${pairs.join(",")}::${escapeData(message)}`;
}

export const githubReport: Reporter = (report) => {
  const { totals, sessions, failed } = report;
  return toText([
    ...openFindings(report).map(({ finding, path, text }) =>
      annotation(finding.severity, { file: path, line: finding.line, title: finding.rule }, text),
    ),
    ...sessions.flatMap(({ path, notes = [] }) =>
      notes.map((note) => annotation("notice", { file: checkoutPath(path) }, note)),
    ),
    ...failed.map(({ path, reason }) => annotation("error", { file: checkoutPath(path), title: "failed" }, reason)),
    `${count(totals.sessions, "session")}: ${count(totals.errors, "error")}, ${count(totals.warnings, "warning")}, ${totals.fixed} fixed, ${totals.failed} failed`,
  ]);
};
