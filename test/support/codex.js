// Rollouts with all that Codex's loader demands, and forks of them.
import fs from "node:fs";
import { list, revive } from "../../src/index.ts";
import { codex, item } from "./sessions.js";
import { toJsonl, workspace } from "./workspace.js";

export const threadId = (n) => `01a2abcb-0000-7000-8000-${String(n).padStart(12, "0")}`;
export const done = (error) => codex.event({ type: "task_complete", error });
export const refused = (prompt, message = "Bad Request", kind = "other") => [
  item.user(prompt),
  done({ message, codex_error_info: kind }),
];

/** A task of two requests: one answered by a call, and one by text. */
export const task = (name, output = "result") => [
  codex.event({ type: "task_started" }),
  { type: "turn_context", payload: { cwd: "/home/user/project" } },
  item.user(name),
  item.reasoning(`rs_${name}1`),
  item.call(`call_${name}`, `fc_${name}`),
  item.output(`call_${name}`, output),
  item.reasoning(`rs_${name}2`),
  item.message(`msg_${name}`, `${name} is done`),
  done(),
];

export const compaction = (...history) => ({
  type: "compacted",
  payload: { message: "", replacement_history: history },
});

/** A workspace whose store is a Codex home. */
export function codexHome() {
  const space = workspace();
  const { backupDir } = space;
  let count = 0;
  return {
    ...space,
    /** `from` is what another thread's `at` gave. */
    thread(steps, { from, header, name } = {}) {
      const id = header?.id ?? threadId(++count);
      const meta = { id, timestamp: "2026-12-25T06:02:47.000Z", cwd: "/home/user/project", originator: "codex_exec" };
      const rest = { cli_version: "0.177.3", history_mode: "paginated", history_base: from, ...header };
      const first = from?.end_ordinal_exclusive ?? 0;
      const lines = codex
        .rollout(steps.flat(), { ...meta, base_instructions: { text: "Be brief. ".repeat(30) }, ...rest })
        .map((line, n) => ({ ...line, ordinal: rest.history_mode === "paginated" ? first + n : undefined }));
      const at = (lineCount = lines.length) => ({
        thread_id: id,
        end_ordinal_exclusive: first + lineCount,
        end_byte_offset: Buffer.byteLength(toJsonl(lines.slice(0, lineCount))),
      });
      return { id, lines, at, path: space.write(codex.name(name ?? id), lines) };
    },
    /** Gives the text as it was. */
    damage({ path }, change) {
      const text = fs.readFileSync(path, "latin1");
      fs.writeFileSync(path, change(text), "latin1");
      fs.utimesSync(path, 1_700_000_000, 1_700_000_000);
      return text;
    },
    revive: ({ path }, options) => revive(path, { backupDir, ...options }),
    list: async () => (await list(space.store, { backupDir })).sessions,
  };
}
