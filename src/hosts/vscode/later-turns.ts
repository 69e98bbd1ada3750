// Patches find a request by its position. An undo that brings requests back moves the later ones, and so must their patches.
import { StoreError } from "../../common/errors.ts";
import { elementsOf } from "../../json/value.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { RecordEdit } from "../../storage/record.ts";
import type { ByteSource } from "../../storage/source.ts";
import type { GrownFile } from "../host.ts";
import { isOnRequestList, isPatch, requestIndexOf } from "./patch.ts";
import { playLog } from "./read-log.ts";

function requestCount(path: string, source: ByteSource): number {
  return elementsOf(playLog(path, source).chat.fields.requests).length;
}

export function* keepLaterTurns({ path, original, repaired, later }: GrownFile): Generator<RecordEdit> {
  const firstLater = requestCount(path, repaired);
  const shift = requestCount(path, original) - firstLater;
  if (shift === 0) return;
  if (shift < 0) throw new StoreError("the chat has gone on from requests that only the repair gave back");
  for (const { ref, value } of recordsOf(path, later, [])) {
    if (!isPatch(value)) continue;
    const [pointer, position] = isOnRequestList(value) ? ["/i", value.i] : ["/k/1", requestIndexOf(value)];
    if (position === undefined) continue;
    if (position >= firstLater) yield { record: ref, edits: [{ op: "set", pointer, value: position + shift }] };
    // The user has gone back to before the repair's cut, and from there the positions agree again.
    else if (isOnRequestList(value)) return;
  }
}
