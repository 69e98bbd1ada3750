import { StoreError } from "../../common/errors.ts";
import { textOf } from "../../json/value.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { LinesFile } from "../host.ts";
import type { Reading } from "../session.ts";
import type { Dialect } from "./dialect.ts";
import { isHeader } from "./marks.ts";
import { pathToLeaf, toSession } from "./replay.ts";
import { Transcript } from "./transcript.ts";

/** `dialectAfter` can refine the dialect by what the file turned out to hold. */
export function readTranscriptFile(
  { path, files, mode }: LinesFile,
  dialect: Dialect,
  dialectAfter = (): Dialect => dialect,
): Reading {
  const damages: Damage[] = [];
  const transcript = new Transcript(dialect, mode);
  let id: string | undefined;
  for (const { value, ref } of recordsOf(path, files.content(path), damages, mode.parse)) {
    const belongsTo = dialect.disowns?.(value);
    if (belongsTo) return { belongsTo };
    if (isHeader(value)) id ??= textOf(value.id);
    transcript.add(value, ref);
  }
  if (id === undefined) throw new StoreError("the session's header line is missing or damaged");
  const branch = pathToLeaf(transcript);
  const cutAt = branch[0]?.hasLostParent && branch[0].ref.line;
  const notes = cutAt
    ? [`Line ${cutAt} names a parent entry that is lost, so the host replays nothing from before it.`]
    : [];
  return { ...toSession(id, transcript, branch, dialectAfter()), damages, notes };
}
