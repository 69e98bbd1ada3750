// Runs the CLI, and sends it the signal SIGNAL just before its STEP-th write to a file or a database.
import { Database } from "../../dist/storage/sqlite/database.js";
import { interceptSteps, WRITING_STEPS } from "./fs-steps.js";

let count = 0;
function step(name, [, flags]) {
  if (name === "openSync" && flags === "r") return;
  if (++count === Number(process.env.STEP)) process.kill(process.pid, process.env.SIGNAL);
}
interceptSteps(WRITING_STEPS, step);
interceptSteps(["exec", "run"], step, Database.prototype);
process.on("exit", () => count < Number(process.env.STEP) && process.stderr.write("no such step"));
await import("../../dist/cli/main.js");
