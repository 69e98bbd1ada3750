import { ALL_RULES } from "../rules/index.ts";
import type { Reporter } from "./context.ts";
import { toJson } from "./escape.ts";
import { checkoutPath, openFindings } from "./open-findings.ts";

function locationOf(path: string, line?: number): object {
  const uri = path.split("/").map(encodeURIComponent).join("/");
  return {
    physicalLocation: { artifactLocation: { uri }, ...(line !== undefined && { region: { startLine: line } }) },
  };
}

/** SARIF reads square brackets in a message as a link, and braces as a placeholder. */
const messageOf = (text: string): object => ({ text: text.replace(/[[\]\\]/g, "\\$&").replace(/[{}]/g, "$&$&") });

export const sarifReport: Reporter = (report, { version }) => {
  const rules = ALL_RULES.map(({ name, summary, finds, why, repair }) => ({
    id: name,
    shortDescription: { text: summary },
    fullDescription: { text: finds },
    help: { text: `${why} Repair: ${repair}` },
  }));
  const results = openFindings(report).map(({ finding, path, text }) => ({
    ruleId: finding.rule,
    ruleIndex: rules.findIndex(({ id }) => id === finding.rule),
    level: finding.severity,
    message: messageOf(text),
    locations: [locationOf(path, finding.line)],
    properties: { pointer: finding.pointer, fix: finding.fix },
  }));
  const notification = (level: string, path: string, text: string): object => ({
    level,
    message: messageOf(text),
    locations: [locationOf(checkoutPath(path))],
  });
  const toolExecutionNotifications = [
    ...report.failed.map(({ path, reason }) => notification("error", path, reason)),
    ...report.sessions.flatMap(({ path, notes = [] }) => notes.map((note) => notification("note", path, note))),
  ];
  return toJson({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "copilot-replay-repair", version, rules } },
        invocations: [{ executionSuccessful: report.failed.length === 0, toolExecutionNotifications }],
        results,
      },
    ],
  });
};
