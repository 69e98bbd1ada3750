import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** Opens a database with the driver that the product would use on this Node. */
export function openDatabase(path) {
  const Database = process.getBuiltinModule("node:sqlite")?.DatabaseSync ?? require("libsql");
  return new Database(path);
}
