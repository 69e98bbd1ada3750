import type { Command } from "commander";
import { UsageError } from "../common/errors.ts";
import { faultsBehind } from "../protocols/refusal.ts";
import { faultsText, ruleList, ruleText } from "../report/explanation.ts";
import { ruleNamed } from "../rules/index.ts";
import { STDIN } from "./stdin.ts";
import { PROGRAM, widthOf } from "./terminal.ts";

const EXAMPLES = `
Examples:
  copilot-replay-repair explain
  copilot-replay-repair explain unsafe-reasoning-id
  copilot-replay-repair explain "Invalid 'input[2].id': string too long"`;

function explanationOf(subject: string, width: number): string {
  if (subject === "") return ruleList(width);
  const rule = ruleNamed(subject);
  if (rule) return ruleText(rule, width);
  const faults = faultsBehind(subject);
  if (faults.length > 0) return faultsText(faults, PROGRAM, width);
  throw new UsageError(
    "that is no rule and no known replay refusal; quota, network and sign-in errors are not the session's fault. With no argument, explain lists the rules",
  );
}

export function addExplain(program: Command): void {
  program
    .command("explain")
    .description("list the rules, describe one, or name those behind a pasted error")
    .argument("[rule-or-error...]", "a rule's name, an error text, or - to read one from stdin")
    .addHelpText("after", EXAMPLES)
    .action(async (words: string[]) => {
      const given = words.join(" ");
      const subject = given === STDIN ? await (await import("node:stream/consumers")).text(process.stdin) : given;
      process.stdout.write(explanationOf(subject.trim(), widthOf(process.stdout)));
    });
}
