import { groupBy } from "../common/group-by.ts";
import { METRIC_NAMES } from "../model/metrics.ts";
import type { Report, SessionReport } from "../model/report.ts";
import type { ReportContext, Reporter } from "./context.ts";
import { printable } from "./escape.ts";
import { count, fill, isInDatabase, reasonLines, toText, wrap } from "./layout.ts";
import { nextStepLines } from "./next-step.ts";
import { sessionLines, statusWord } from "./text-session.ts";

/** Past these, sessions get one line each, and then only a count. */
const SESSIONS_IN_FULL = 3;
const SESSIONS_LISTED = 20;

const STATUS_ORDER = ["unsafe", "repaired", "dormant", "healthy"] as const;
const urgency = ({ refusal, status }: SessionReport): number => (refusal ? -1 : STATUS_ORDER.indexOf(status));

function briefLine(session: SessionReport, context: ReportContext): string {
  const { path, id, findings } = session;
  const name = printable(isInDatabase(session) ? `${path} ${id}` : path);
  return `${statusWord(session, context)}  ${name}  ${findings.length > 0 ? count(findings.length, "finding") : "has a note"}`;
}

function sessionSection(report: Report, context: ReportContext): string[] {
  const { detail, isDryRun, paint } = context;
  const isWorthShowing = ({ status, notes, edits }: SessionReport): boolean =>
    detail === "quiet" ? status === "unsafe" : status !== "healthy" || notes !== undefined || edits !== undefined;
  const shown = report.sessions.filter(isWorthShowing).sort((a, b) => urgency(a) - urgency(b));
  if (detail === "quiet") return shown.map((session) => briefLine(session, context));

  const inFull =
    detail === "verbose" || isDryRun
      ? shown.length
      : Math.max(SESSIONS_IN_FULL, shown.filter(({ refusal }) => refusal).length);
  const listed = shown.slice(inFull, inFull + SESSIONS_LISTED);
  const more = shown.length - inFull - listed.length;
  return [
    ...shown.slice(0, inFull).flatMap((session) => sessionLines(session, context)),
    ...listed.map((session) => briefLine(session, context)),
    ...(more > 0
      ? [paint.dim(`and ${count(more, "more session")} (--verbose shows all, --quiet lists the unsafe)`)]
      : []),
    ...(listed.length > 0 ? [""] : []),
  ];
}

function summaryLines({ totals, sessions }: Report, width: number): string[] {
  const byStatus = groupBy(sessions, ({ status }) => status);
  const statuses = STATUS_ORDER.flatMap((status) =>
    byStatus.has(status) ? [`${byStatus.get(status)?.length} ${status}`] : [],
  );
  if (sessions.length < totals.sessions)
    statuses.push(`${totals.sessions - sessions.length} with no refusal to repair`);
  const found = [count(totals.errors, "error"), count(totals.warnings, "warning")];
  for (const name of ["fixed", "skipped", "failed"] as const)
    if (totals[name] > 0) found.push(`${totals[name]} ${name}`);
  const sessionCount = count(totals.sessions, "session") + (statuses.length > 0 ? `: ${statuses.join(", ")}` : "");
  // A lone session with findings has shown the same figures already.
  const showsMetrics = sessions.length > 1 || sessions[0]?.status === "healthy";
  const metrics = showsMetrics
    ? fill(
        METRIC_NAMES.map((name) => `${name} ${totals[name]}`),
        "   ",
        "  ",
        width,
      )
    : [];
  return [...wrap(`${sessionCount}. ${found.join(", ")}.`, "", width), ...metrics];
}

export const textReport: Reporter = (report, context) => {
  const { detail, paint, width } = context;
  const failures = report.failed.flatMap((failure) => reasonLines(paint.red("failed"), failure, width));
  if (detail === "quiet") return toText([...sessionSection(report, context), ...failures]);
  const lookedIn = report.lookedIn ? ["Looked in:", ...report.lookedIn.map((path) => `  ${printable(path)}`), ""] : [];
  const skipped = detail === "verbose" ? report.skipped.flatMap((skip) => reasonLines("skipped", skip, width)) : [];
  return toText([
    ...lookedIn,
    ...sessionSection(report, context),
    ...skipped,
    ...failures,
    ...(skipped.length + failures.length > 0 ? [""] : []),
    ...summaryLines(report, width),
    ...nextStepLines(report, context),
  ]);
};
