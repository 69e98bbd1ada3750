import { StoreError } from "../../storage/errors.ts";
import { skimmerOf } from "../../storage/json/skim.ts";
import { textOf } from "../../storage/json/value.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { LinesFile, StoredSession } from "../host.ts";
import { type Dialect, isHeader } from "./dialect.ts";
import { pathToLeaf, toSession } from "./replay.ts";
import { Transcript } from "./transcript.ts";

/** No rule reads text, and ciphertext is judged by its two ends and by what in it is not ASCII. */
const skim = skimmerOf("text", "encrypted_content");

/** `dialectAfter` can refine the dialect by what the file turned out to hold. */
export function readTranscriptFile(
  { path, files }: LinesFile,
  dialect: Dialect,
  dialectAfter = (): Dialect => dialect,
): StoredSession | undefined {
  const damages: Damage[] = [];
  const transcript = new Transcript(dialect);
  let id: string | undefined;
  for (const { value, ref } of recordsOf(path, files.content(path), damages, skim)) {
    if (dialect.disowns?.(value)) return undefined;
    if (isHeader(value)) id ??= textOf(value.id);
    transcript.add(value, ref);
  }
  if (id === undefined) throw new StoreError("the session's header line is missing or damaged");
  return { ...toSession(id, transcript, pathToLeaf(transcript), dialectAfter()), damages };
}
