import { parse } from "node:path";
import type { JsonObject } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { LinesFile } from "../host.ts";
import type { StoredReplay, StoredSession } from "../session.ts";
import { UnknownShapes } from "../unknown-shapes.ts";
import { containedReplay } from "./containers.ts";
import type { ListItem } from "./item-list.ts";
import { isResponsesOnly, mayBeItem } from "./recognise.ts";

/** Raw items carry no session ID, so the file's name stands in. */
export const idFromName = (path: string): string => parse(path).name;

/** A file of one item a line. `replayOf` can decline it by returning undefined. */
export function readItemLines(
  { path, files, mode }: LinesFile,
  itemOf: (value: JsonObject, record: RecordRef, pointer: string, mode: TextPolicy) => ListItem,
  replayOf: (items: ListItem[]) => StoredReplay | undefined,
): StoredSession | undefined {
  const damages: Damage[] = [];
  const items: ListItem[] = [];
  let isOurs = false;
  for (const { value, ref } of recordsOf(path, files.content(path), damages)) {
    if (!mayBeItem(value)) return undefined;
    isOurs ||= isResponsesOnly(value);
    items.push(itemOf(value, ref, "", mode));
  }
  const replay = isOurs && replayOf(items);
  return replay ? { id: idFromName(path), replays: [replay], damages, failsOnDamage: true } : undefined;
}

/** A file of one request a line. Each is a replay of its own, and IDs repeat between them by design. */
export function readRequestLog({ path, files, mode }: LinesFile): StoredSession | undefined {
  const damages: Damage[] = [];
  const replays: StoredReplay[] = [];
  const unknown = new UnknownShapes();
  let linesBeforeFirst = 0;
  for (const { value, ref } of recordsOf(path, files.content(path), damages)) {
    const replay = containedReplay(value, ref, mode);
    if (replay) replays.push(replay);
    else if (replays.length > 0) unknown.add(value, ref);
    // A log may open with other requests, but a large file of another kind should not be read to its end.
    else if (++linesBeforeFirst === 100) return undefined;
  }
  if (replays.length === 0) return undefined;
  return { id: idFromName(path), replays, damages, failsOnDamage: true, unchecked: unknown.notes };
}
