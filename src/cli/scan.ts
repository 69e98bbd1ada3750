import type { Command } from "commander";
import { UsageError } from "../common/errors.ts";
import { addRunFlags, type RunFlags } from "./flags.ts";
import { run } from "./run.ts";

const EXAMPLES = `
Examples:
  copilot-replay-repair scan                        every agent's default store
  copilot-replay-repair scan ./sessions --dry-run   show what --fix would edit
  copilot-replay-repair scan ./sessions --fix       repair, with a backup
  copilot-replay-repair scan --fix --refused        repair what was refused
  copilot-replay-repair scan - --fix < in > out     repair a stream

Exit status: 0 no error is left, 1 errors are left, 2 could not run, read or
write, or found no session.`;

export function addScan(program: Command): void {
  const command = program
    .command("scan")
    .description("report what is unsafe in stored sessions, and repair it with --fix")
    .argument("[paths...]", "files, folders, globs, session IDs or - (default: every host's store)")
    .option("--fix", "repair in place; with -, write the result to stdout")
    .option("--refused", "only sessions whose last turn recorded a refusal")
    .option("--all", "let --fix run with no path, --session or --refused");
  addRunFlags(command)
    .addHelpText("after", EXAMPLES)
    .action((paths: string[], flags: RunFlags & { fix?: boolean }) => {
      const repairs = flags.fix || flags.dryRun;
      if (flags.unsafeFixes && !repairs) throw new UsageError("--unsafe-fixes goes with --fix or --dry-run");
      return run(repairs ? "fix" : "scan", paths, flags);
    });
}
