import { type Command, InvalidArgumentError } from "commander";
import { backupsText } from "../report/backups.ts";
import { toJson } from "../report/escape.ts";
import { backupDirOption, formatOption, type RunFlags } from "./flags.ts";
import { widthOf } from "./terminal.ts";

function parseDays(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError("Give a number of days, such as 30.");
  return Number(text);
}

export function addBackups(program: Command): void {
  program
    .command("backups")
    .description("list the runs that undo can reverse")
    .option("--prune <days>", "first remove the runs that are older than this", parseDays)
    .addOption(backupDirOption())
    .addOption(formatOption())
    .addHelpText("after", "\nExample:\n  copilot-replay-repair backups --prune 30")
    .action(async (flags: Pick<RunFlags, "backupDir" | "format"> & { prune?: number }) => {
      const { listBackups } = await import("../write/backups.ts");
      const list = listBackups(flags.backupDir, flags.prune);
      process.stdout.write(flags.format === "json" ? toJson(list) : backupsText(list, widthOf(process.stdout)));
    });
}
