// The marks that say which sessions of a run have been restored.
import fs from "node:fs";
import { join } from "node:path";
import { fieldsOf, parseJson, textOf } from "../../json/value.ts";

/** Stands for every session of the run. Format 1 has no other mark. */
const WHOLE_RUN = "undone";

export interface Undone {
  at: Date;
  /** A checksum of the session as the undo left it. */
  state: string | undefined;
}

const markOf = (index: number): string => `${WHOLE_RUN}.${index + 1}`;

/** Takes the names in the run's folder, and the session's place among the manifest's entries. */
export function readUndone(folder: string, names: ReadonlySet<string>, index: number): Undone | undefined {
  const name = [markOf(index), WHOLE_RUN].find((each) => names.has(each));
  if (!name) return undefined;
  const path = join(folder, name);
  return { at: fs.statSync(path).mtime, state: textOf(fieldsOf(parseJson(fs.readFileSync(path, "utf8"))).state) };
}

export function markUndone(folder: string, index: number, state: string | undefined): void {
  fs.writeFileSync(join(folder, markOf(index)), JSON.stringify({ state }), { mode: 0o600 });
}
