import { Command, CommanderError } from "commander";
import { causeOf, errorCode } from "../common/errors.ts";
import { printable } from "../report/escape.ts";
import { addBackups } from "./backups.ts";
import { EXIT } from "./exit-status.ts";
import { addExplain } from "./explain.ts";
import { addInspect } from "./inspect.ts";
import { addScan } from "./scan.ts";
import { addStrip } from "./strip.ts";
import { PROGRAM_NAME } from "./terminal.ts";
import { addUndo } from "./undo.ts";
import { VERSION } from "./version.ts";

const EXAMPLES = `
A session will not resume, and each turn fails with 400 invalid_request_body?
  copilot-replay-repair scan                    find it, whichever agent wrote it
  copilot-replay-repair scan ./sessions --fix   repair it, with a backup
  copilot-replay-repair undo                    take the repair back`;

function complain(error: unknown): void {
  process.exitCode = EXIT.trouble;
  process.stderr.write(`error: ${printable(causeOf(error))}\n`);
}

// A reader that has gone, as after `| head`, is no failure: the work is done before anything is printed.
process.stdout.on("error", (error) => errorCode(error) === "EPIPE" || complain(error));
process.stderr.on("error", () => {});

const program = new Command(PROGRAM_NAME)
  .description("Find and repair stored agent sessions that a Responses endpoint refuses. Works offline.")
  .version(VERSION)
  .exitOverride()
  .configureOutput({ outputError: (text, write) => write(text.split("\n").map(printable).join("\n")) })
  .showHelpAfterError("Add --help for the usage.")
  .addHelpText("after", EXAMPLES);
for (const add of [addScan, addStrip, addInspect, addExplain, addUndo, addBackups]) add(program);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.clean : EXIT.trouble;
  else complain(error);
});
