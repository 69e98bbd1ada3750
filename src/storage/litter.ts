import { openFile } from "./files.ts";
import { RepairLock } from "./repair-lock.ts";
import { writeDatabase } from "./sqlite/transactions.ts";

/** Clears what a killed run left beside a store. SQLite removes its own side files when its last user closes. */
export async function clearLitter(path: string): Promise<void> {
  if (new RepairLock(path).recover() && openFile(path).kind === "sqlite") await writeDatabase(path, () => {});
}
