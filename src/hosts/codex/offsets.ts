// Forks and Codex's turn database point into a rollout by byte offset.
import { join } from "node:path";
import { attempt } from "../../common/errors.ts";
import { skim } from "../../json/skim.ts";
import { openFile } from "../../storage/files.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { ByteSource } from "../../storage/source.ts";
import { readDatabase } from "../../storage/sqlite/transactions.ts";
import { namesIn, pathFromEnv } from "../locations.ts";
import { type Base, baseOf, headerIn } from "./header.ts";
import { homeOf, nameOf, rememberedBriefly, rolloutsNear } from "./home.ts";

function baseAt(path: string): Base | undefined {
  const [first] = recordsOf(path, openFile(path).content, [], skim);
  return baseOf((first && headerIn(first.value)) ?? {});
}

const basesNear = rememberedBriefly((near) =>
  [...rolloutsNear(near, true).paths.values()].flatMap((path) => attempt(() => baseAt(path)) ?? []),
);

/** The points at which other rollouts take up this one's history. It reads the header of every rollout in the home. */
export function forkPoints(path: string, isFresh = false): Base[] {
  const id = nameOf(path)?.rollout;
  return basesNear(path, isFresh).filter(({ rollout }) => rollout === id);
}

/** The path of one of Codex's databases, whose names end in the number of their schema. */
export function databaseOf(path: string, stem: "state" | "thread_history"): string | undefined {
  const home = homeOf(path);
  const folder = home && (pathFromEnv("CODEX_SQLITE_HOME") ?? home);
  const name = folder && namesIn(folder).findLast((each) => each.startsWith(`${stem}_`) && each.endsWith(".sqlite"));
  return folder && name && join(folder, name);
}

const PROGRESS = `SELECT next_rollout_byte_offset AS offset, next_rollout_ordinal AS ordinal
  FROM thread_history_projection_state WHERE thread_id = ?`;

/** How far Codex has copied the rollout into its turn list. */
function databasePoints(path: string): Base[] {
  const [file, rollout] = [databaseOf(path, "thread_history"), nameOf(path)?.rollout];
  if (!file || !rollout) return [];
  const rows = attempt(() => readDatabase(file, (database) => database.all(PROGRESS, rollout))) ?? [];
  return rows.map(({ offset, ordinal }) => ({ rollout, offset: Number(offset), ordinal: Number(ordinal) }));
}

/** By ordinal: the offset at which the record before it ends. */
export function offsetsByOrdinal(content: ByteSource): Map<number, number> {
  const offsets = new Map<number, number>();
  for (const { value, ref } of recordsOf("", content, [], skim))
    if (typeof value.ordinal === "number") offsets.set(value.ordinal + 1, ref.end + ref.eolLength);
  return offsets;
}

/**
 * How many bytes a rollout with a damaged start must gain for the offsets that point into it to be right again.
 * Undefined if none does.
 */
export function driftOf(path: string, content: ByteSource): number | undefined {
  const points = [...forkPoints(path), ...databasePoints(path)];
  const offsets = points.length > 0 ? offsetsByOrdinal(content) : new Map<number, number>();
  const point = points.find(({ ordinal }) => offsets.has(ordinal));
  return point && point.offset - (offsets.get(point.ordinal) ?? 0);
}

export function undoObstacle(path: string, size: number): string | undefined {
  // The size of a compressed file says nothing of its offsets.
  const isCutOff = !path.endsWith(".zst") && forkPoints(path, true).some(({ offset }) => offset > size);
  return isCutOff ? "a thread that was forked from it since needs the lines that this run added" : undefined;
}
