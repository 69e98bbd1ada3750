// Sorts the edits of a session by file, and says what becomes of each file.
import fs from "node:fs";
import { StoreError } from "../common/errors.ts";
import { groupBy } from "../common/group-by.ts";
import type { SessionFiles } from "./files.ts";
import { mergeEdit, type StoreEdit } from "./record.ts";
import { type FileChanges, rewritten } from "./rewrite.ts";
import type { Damage } from "./salvage.ts";
import { attributesOf, type Replacement } from "./stage.ts";

export interface SessionChanges extends Pick<FileChanges, "damages" | "mends" | "keepsOffsets"> {
  /** The session's own file. A new file gets its owner, mode and times. */
  path: string;
  edits: Iterable<StoreEdit>;
}

const byFile = (damages: readonly Damage[]): Map<string, Damage[]> => groupBy(damages, ({ place }) => place.path);

/** Their content is not yet compressed. */
export function replacementsFor(session: SessionChanges, files: SessionFiles): Replacement[] {
  const [damages, mends] = [byFile(session.damages), byFile(session.mends)];
  const byPath = new Map<string, FileChanges>();
  const changesOf = (path: string): FileChanges => {
    const changes = byPath.get(path) ?? {
      records: new Map(),
      fileEdits: [],
      damages: damages.get(path) ?? [],
      mends: mends.get(path) ?? [],
      keepsOffsets: session.keepsOffsets,
    };
    byPath.set(path, changes);
    return changes;
  };
  for (const path of mends.keys()) changesOf(path);
  for (const edit of session.edits) {
    if (!("op" in edit)) mergeEdit(changesOf(edit.record.path).records, edit);
    else if ("path" in edit) changesOf(edit.path).fileEdits.push(edit);
    else throw new StoreError("a session in files has no rows to edit");
  }

  return Array.from(byPath, ([path, changes]): Replacement => {
    const written = changes.fileEdits.findLast((edit) => edit.op === "writeFile");
    const original = written && !fs.existsSync(path) ? undefined : files.open(path);
    const attributes = attributesOf((original ?? files.open(session.path)).stats);
    if (written || !original)
      return { path, original, attributes, content: () => [Buffer.from(written?.content ?? "")] };
    for (const { record, remove } of changes.records.values())
      if (remove && record.line === undefined) return { path, original, attributes, content: undefined };
    if (original.kind === "zstd" && changes.damages.length > 0)
      throw new StoreError(
        "a compressed file with damaged lines is not rewritten; unpack it with zstd -d and repair that",
      );
    return { path, original, attributes, content: rewritten(original.content, changes) };
  });
}
