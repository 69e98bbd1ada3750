import type { Command } from "commander";
import { addRunFlags, type RunFlags } from "./flags.ts";
import { run } from "./run.ts";

const EXAMPLES = `
Every message, call, output and compaction is kept. The model loses its hidden
reasoning for all earlier turns, so try scan --fix first.

Examples:
  copilot-replay-repair strip sessions/a.jsonl --dry-run
  copilot-replay-repair strip --session 01a2abc4`;

export function addStrip(program: Command): void {
  const command = program
    .command("strip")
    .description("last resort: remove all reasoning and item IDs, keep the conversation")
    .argument("[paths...]", "files, folders, globs, session IDs or -");
  addRunFlags(command)
    .addHelpText("after", EXAMPLES)
    .action((paths: string[], flags: RunFlags) => run("strip", paths, flags));
}
