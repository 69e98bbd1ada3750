// One broken session in each kind of store, for the tests that interrupt a write.
import fs from "node:fs";
import { finishClosing } from "../../src/storage/sqlite/driver.ts";
import { readDatabase } from "../../src/storage/sqlite/transactions.ts";
import { query } from "./database.js";
import { longId, opencode, pi } from "./sessions.js";
import { filesIn, snapshot, workspace } from "./workspace.js";

export const STORES = {
  "a file": (space) => space.write("a.jsonl", pi.broken()),
  "many files": (space) =>
    opencode.writeTree(space, [opencode.assistant([opencode.reasoning(longId()), opencode.text("msg_1")])]),
  "a database": (space) => space.copy("recordings/opencode-1.2.27/long-ids"),
};

export const litterIn = (space) => filesIn(space.store).filter((path) => /\.replay-repair-|-(wal|shm)$/.test(path));

/** The session's content, whatever lies beside it. */
export async function stateOf(space) {
  const database = filesIn(space.store).find((path) => path.endsWith(".db"));
  if (database) return JSON.stringify(await query(database, "SELECT id, data FROM part"));
  return JSON.stringify(Object.entries(snapshot(space.store)).filter(([name]) => !name.includes(".replay-repair-")));
}

/** A workspace that `reset` returns to the start of a repair or of an undo, with the two states that are allowed. */
export async function rehearsal(kind) {
  const space = workspace();
  async function reset(command) {
    for (const folder of [space.store, space.backupDir]) fs.rmSync(folder, { recursive: true, force: true });
    STORES[kind](space);
    if (command === "undo") await space.fix();
  }
  await reset("fix");
  const original = await stateOf(space);
  await space.fix();
  return { space, reset, original, repaired: await stateOf(space) };
}

export async function undoEverything(space) {
  for (const run of fs.existsSync(space.backupDir) ? fs.readdirSync(space.backupDir).sort().reverse() : [])
    await space.undo(run).catch((error) => error.message.startsWith("no run") || Promise.reject(error));
}

/** Every row of every table, in stored order, with each value's type and bytes. A search index's inner tables aside. */
export async function dump(path) {
  const tables = readDatabase(path, (database) =>
    database
      .all(
        "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual') AND name NOT LIKE 'sqlite%' ORDER BY 1",
      )
      .map(({ name }) => {
        const cells = database.columnsOf(name).map((column) => `typeof("${column}") || hex("${column}")`);
        return [name, database.all(`SELECT ${cells.join(" || ")} AS row FROM "${name}"`).map(({ row }) => row)];
      }),
  );
  await finishClosing();
  return Object.fromEntries(tables);
}
