// Codex's databases are only ever read, and only for a rollout that is damaged.
import { join } from "node:path";
import { attempt } from "../../common/errors.ts";
import type { Row } from "../../storage/sqlite/database.ts";
import { readDatabase } from "../../storage/sqlite/transactions.ts";
import { namesIn, pathFromEnv } from "../locations.ts";
import type { Base } from "./header.ts";
import { homeOf, nameOf } from "./home.ts";

/** A database's name ends in the number of its schema. One that is missing or has another schema gives no row. */
function rowIn(stem: string, near: string, sql: string, key: string | undefined): Row | undefined {
  const home = homeOf(near);
  if (!home || !key) return undefined;
  const folder = pathFromEnv("CODEX_SQLITE_HOME") ?? home;
  const name = namesIn(folder).findLast((each) => each.startsWith(`${stem}_`) && each.endsWith(".sqlite"));
  return name ? attempt(() => readDatabase(join(folder, name), (database) => database.all(sql, key)[0])) : undefined;
}

/** How far Codex has copied the rollout into its list of turns. */
export function listedUpTo(path: string): Pick<Base, "offset" | "ordinal"> | undefined {
  const sql = `SELECT next_rollout_byte_offset AS offset, next_rollout_ordinal AS ordinal
    FROM thread_history_projection_state WHERE thread_id = ?`;
  const row = rowIn("thread_history", path, sql, nameOf(path)?.rollout);
  return row && { offset: Number(row.offset), ordinal: Number(row.ordinal) };
}

/** `legacy` or `paginated`, as Codex's index of threads has it. */
export function indexedMode(path: string): unknown {
  return rowIn("state", path, "SELECT history_mode FROM threads WHERE id = ?", nameOf(path)?.thread)?.history_mode;
}
