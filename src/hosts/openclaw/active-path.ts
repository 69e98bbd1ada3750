// OpenClaw keeps each session's active branch in tables of its own, and replays what they say.
import type { Change } from "../../model/change.ts";
import { shortHash } from "../../model/ids.ts";
import type { RowEdit } from "../../storage/record.ts";
import type { Database } from "../../storage/sqlite/database.ts";
import type { PiItem } from "../pi/entry.ts";
import { type Branch, entryOf } from "../pi/tree-edits.ts";
import { rowFor, schemaOf } from "./schema.ts";

const ACTIVE = "session_transcript_active_events";
const STATE = "session_transcript_index_state";

/** OpenClaw rewrites these at each turn. */
export const PATH_TABLES = [ACTIVE, STATE];

/** OpenClaw works an index that is behind out afresh, so such a one is neither read nor kept up. */
function hasCurrentIndex(database: Database, id: string): boolean {
  const sql = `SELECT 1 FROM ${STATE} WHERE session_id = ? AND needs_rebuild = 0
    AND indexed_seq = (SELECT max(seq) FROM transcript_events WHERE session_id = ?)`;
  return schemaOf(database).hasPathIndex && database.all(sql, id, id).length > 0;
}

/** The `seq` of each event on the active branch, or of its last `count`. None if the index cannot tell. */
export function activeRows(database: Database, id: string, count = -1): number[] | undefined {
  if (!hasCurrentIndex(database, id)) return undefined;
  const sql = `SELECT json_group_array(json_array(active_position, event_seq)) AS pairs FROM
    (SELECT * FROM ${ACTIVE} WHERE session_id = ? ORDER BY active_position DESC LIMIT ?)`;
  const pairs: [position: number, seq: number][] = JSON.parse(String(database.all(sql, id, count)[0]?.pairs));
  return pairs.sort(([a], [b]) => a - b).map(([, seq]) => seq);
}

/** A row for an event, and the row by which OpenClaw finds it by its ID. */
export function insertEvent(
  database: Database,
  session: string,
  seq: number,
  event: { type: string; id: string; parentId?: string | null; timestamp: string },
): RowEdit[] {
  const { events } = schemaOf(database);
  const key = { session_id: session, seq, created_at: Date.parse(event.timestamp) };
  const identity = { event_id: event.id, event_type: event.type, parent_id: event.parentId ?? null };
  return [
    { op: "insertRow", table: events.name, values: { ...key, ...rowFor(JSON.stringify(event), events) } },
    { op: "insertRow", table: "transcript_event_identities", values: { ...key, ...identity } },
  ];
}

/**
 * Rewinds as OpenClaw does: a `leaf` event makes an earlier one the end of the active branch. The later events stay
 * as a branch that can be switched back to, and new turns name that earlier one as their parent, never ours.
 */
export function* rewindEdits(
  database: Database,
  id: string,
  changes: readonly Change<PiItem>[],
  { path, entries, timestamp }: Branch,
): Generator<RowEdit> {
  const cut = changes.find(({ cutBack }) => cutBack);
  const last = entries.at(-1);
  if (!cut || !last) return;
  const at = path.indexOf(entryOf(cut.item));
  const seq = Number(last.ref.row) + 1;
  const leaf = {
    type: "leaf",
    id: shortHash(`${last.id} ${seq}`),
    parentId: last.id,
    timestamp: new Date(Date.parse(timestamp ?? "") || Date.now()).toISOString(),
    targetId: path[at - 1]?.id ?? null,
  };
  const isIndexed = hasCurrentIndex(database, id);
  yield* insertEvent(database, id, seq, leaf);
  if (!isIndexed) return;
  // Merely marking the index for a rebuild would make OpenClaw's next turn fail.
  for (const { ref } of path.slice(at))
    yield { op: "deleteRows", table: ACTIVE, where: { session_id: id, event_seq: Number(ref.row) } };
  const [kept] = database.all(
    `SELECT count(*) AS active_event_count, count(message_position) AS active_message_count FROM ${ACTIVE}
     WHERE session_id = ? AND active_position < (SELECT active_position FROM ${ACTIVE} WHERE session_id = ? AND event_seq = ?)`,
    id,
    id,
    Number(path[at]?.ref.row),
  );
  const values = { ...kept, indexed_seq: seq, leaf_event_id: leaf.targetId };
  yield { op: "updateRows", table: STATE, where: { session_id: id }, values };
}
