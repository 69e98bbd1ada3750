// The end of the text report: what to type next.
import type { Finding, Report, SessionReport } from "../model/report.ts";
import type { ReportContext } from "./context.ts";
import { pathWord, shellWord } from "./escape.ts";
import { count, isInDatabase, wrap } from "./layout.ts";

interface Step {
  why: string;
  command: string;
}

function commandLine({ program, backupFlags }: ReportContext, words: readonly string[]): string {
  return [program, ...words, ...backupFlags.map((flag) => shellWord(flag))].join(" ");
}

const isUnscoped = ({ paths, isNarrowed }: ReportContext): boolean => paths.length === 0 && !isNarrowed;

/** The same selection again. With no path a bare `--fix` would be refused, so it gets a `scope`. */
function sameAgain(context: ReportContext, flags: string[], scope = "--all"): string {
  const { paths, selectionFlags, command } = context;
  const words = [
    ...paths.map(pathWord),
    ...selectionFlags.map((flag) => shellWord(flag)),
    ...(isUnscoped(context) ? [scope] : []),
  ];
  const line = commandLine(
    context,
    command === "strip" ? ["strip", ...words, ...flags] : ["scan", ...words, "--fix", ...flags],
  );
  return paths.includes("-") ? `${line} < input > output` : line;
}

function aboutSession(context: ReportContext, verb: "strip" | "inspect", session: SessionReport): string {
  const { path, id } = session;
  const words = [verb, pathWord(path), ...(isInDatabase(session) ? [shellWord(`--session=${id}`)] : [])];
  if (verb === "inspect") return [context.program, ...words].join(" ") + (path === "-" ? " < input" : "");
  return commandLine(context, words) + (path === "-" ? " < input > output" : "");
}

function repairStep(report: Report, context: ReportContext, left: readonly Finding[]): Step | undefined {
  const safe = left.filter(({ fix }) => fix === "safe");
  const unsafe = left.filter(({ fix }) => fix === "unsafe");
  const isError = ({ severity }: Finding): boolean => severity === "error";
  const sameFlags = context.usesUnsafeFixes ? ["--unsafe-fixes"] : [];
  const hasEdits = report.sessions.some(({ findings, edits }) => edits || findings.some((finding) => finding.edits));
  if (context.isDryRun && hasEdits)
    return { why: "Nothing was written. To make these edits:", command: sameAgain(context, sameFlags) };
  if (
    context.command !== "scan" &&
    !context.isDryRun &&
    (safe.length > 0 || (context.usesUnsafeFixes && unsafe.length > 0))
  )
    return {
      why: "Some sessions were not written. Deal with the cause above, then run again:",
      command: sameAgain(context, sameFlags),
    };
  const refused = report.sessions.filter(
    ({ refusal, findings }) => refusal && findings.some(({ fix }) => fix === "safe"),
  );
  if (safe.length > 0 && refused.length > 0 && isUnscoped(context)) {
    const why = `Close the agent, then repair the ${count(refused.length, "refused session")}; a backup is made first. With --all in place of --refused, every session is repaired.`;
    return { why, command: sameAgain(context, [], "--refused") };
  }
  if (safe.length > 0) {
    const opening = left.some(isError)
      ? "Close the agent, then repair"
      : "No replay is affected as things stand. To repair";
    const rest = unsafe.length > 0 ? ` ${unsafe.length} more would need --unsafe-fixes.` : "";
    return {
      why: `${opening} ${count(safe.length, "finding")}; a backup is made first.${rest}`,
      command: sameAgain(context, []),
    };
  }
  if (unsafe.length === 0) return undefined;
  const opening = unsafe.some(isError) ? "What is left needs" : "Only warnings are left. They need";
  const why = `${opening} repairs that remove or invent visible content. Add --dry-run to see them first:`;
  return { why, command: sameAgain(context, ["--unsafe-fixes"]) };
}

function steps(report: Report, context: ReportContext): Step[] {
  const left = report.sessions.flatMap(({ findings }) => findings.filter(({ fixed }) => !fixed));
  const result: Step[] = [];
  if (report.run) {
    const resume = report.sessions.some(({ status }) => status === "repaired") ? "Resume the session. " : "";
    result.push({ why: `${resume}To take this run back:`, command: commandLine(context, ["undo", report.run]) });
  }
  const repair = repairStep(report, context, left);
  if (repair) result.push(repair);

  const stuck = report.sessions.filter(({ findings }) =>
    findings.some(({ severity, fix, fixed }) => severity === "error" && !fix && !fixed),
  );
  const needsStrip = stuck.filter(({ findings }) => findings.some(({ cure, fixed }) => !fixed && cure === "strip"));
  if (context.command !== "strip" && needsStrip[0]) {
    const others = needsStrip.length > 1 ? ` (do the same for the ${needsStrip.length - 1} others)` : "";
    const why = `Only the server knows which item it refused. Remove all reasoning and item IDs, and keep the conversation${others}:`;
    result.push({ why, command: aboutSession(context, "strip", needsStrip[0]) });
  } else if (stuck[0] && !repair)
    result.push({
      why: "What is left cannot be repaired offline. To see the replay item by item:",
      command: aboutSession(context, "inspect", stuck[0]),
    });
  return result;
}

export function nextStepLines(report: Report, context: ReportContext): string[] {
  return steps(report, context).flatMap(({ why, command }) => [
    "",
    ...wrap(why, "", context.width),
    `  ${context.paint.bold(command)}`,
  ]);
}
