// The one place that starts a process: Node itself, or lsof. Neither goes through a shell.
import { createRequire } from "node:module";

function run(program: string, values: string[]): { output: Buffer; complaint: string | undefined } {
  // Loaded only here, since few runs need it and it slows every start.
  const { spawnSync } = createRequire(import.meta.url)("node:child_process") as typeof import("node:child_process");
  // In Electron, the executable is the app unless it is told to act as Node.
  const env = { ...process.env, ELECTRON_RUN_AS_NODE: "1", NODE_OPTIONS: "", NODE_NO_WARNINGS: "1" };
  const { stdout, stderr, status, error } = spawnSync(program, values, { env });
  const complaint =
    status === 0 ? undefined : (error?.message ?? /^\w*Error.*/m.exec(String(stderr))?.[0] ?? "it failed");
  return { output: stdout ?? Buffer.alloc(0), complaint };
}

/** Runs a script in a Node process of its own, and returns what it prints. `values` are its `process.argv` from 1. */
export function runApart(script: string, ...values: string[]): Buffer {
  const { output, complaint } = run(process.execPath, ["--input-type=commonjs", "-e", script, "--", ...values]);
  if (complaint) throw new Error(complaint);
  return output;
}

/** lsof's list of a file's users, one field a line: `p` and a process number, then `a` and r, w or u for each use. */
export const runLsof = (path: string): string => String(run("lsof", ["-w", "-F", "pa", "--", path]).output);
