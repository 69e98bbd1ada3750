// Edits in place. Each must fit into the line that it changes, which is padded to its old length.
import type { JsonEdit } from "../../json/edit.ts";
import { textOf } from "../../json/value.ts";
import type { Change, Replacement } from "../../model/change.ts";
import { NOTE_START } from "../../model/content.ts";
import type { ReplayItem } from "../../model/item.ts";
import { contentEdits, idEdits } from "../../protocols/responses/edits.ts";
import type { CodexItem } from "./item.ts";

export const SILENT_EVENT = { type: "event_msg", payload: { type: "token_count", info: null } };

/** A line cannot be removed or blanked, so it becomes an event that says nothing, with its timestamp and ordinal. */
const TO_FILLER: JsonEdit[] = [
  { op: "set", pointer: "/type", value: SILENT_EVENT.type },
  { op: "set", pointer: "/payload", value: SILENT_EVENT.payload },
  { op: "remove", pointer: "/metadata" },
];

function dropEdits({ source, pointer }: CodexItem): JsonEdit[] {
  if (source.form === "line" || source.form === "mail") return TO_FILLER;
  if (source.form === "bare-line") return [{ op: "set", pointer, value: { record_type: "state" } }];
  // If the two arrays differ in length, Codex ignores the compaction.
  const twin =
    source.form === "compacted" ? [] : [pointer.replace("replacement_history", "replacement_history_metadata")];
  return [pointer, ...twin].map((each) => ({ op: "remove", pointer: each }));
}

const callIdGrowth = ({ item, callId = "" }: Change): number => callId.length - (textOf(item.callId)?.length ?? 0);
const idRoom = ({ id }: ReplayItem): number => (typeof id === "string" ? '"id":"",'.length + id.length : 0);

export const fitsItsLine = (change: Change): boolean => callIdGrowth(change) <= idRoom(change.item);

/** A longer call ID takes the room of the item's own ID, which Codex can do without. */
export function makeRoom(change: Change): Change[] {
  const needsRoom = callIdGrowth(change) > 0 && idRoom(change.item) > 0;
  return needsRoom ? [{ item: change.item, id: null }] : [];
}

const SHORT_NOTE = `${NOTE_START}removed]`;
/** A text part has this many fewer bytes around its text than an image or ciphertext has. */
const SPARE = 20;

function fitted(replacement: Replacement): Replacement {
  if (replacement.what !== "part" || replacement.note === null) return replacement;
  const room = replacement.part.size + SPARE;
  return replacement.note.length <= room ? replacement : { ...replacement, note: SHORT_NOTE.slice(0, room) };
}

function mailEdits({ pointer, size }: CodexItem, replacement: Replacement): JsonEdit[] {
  if (replacement.what !== "part") return [];
  const note: JsonEdit[] = size > 0 ? [] : [{ op: "set", pointer: `${pointer}/content`, value: replacement.note }];
  return [{ op: "remove", pointer: replacement.part.pointer }, ...note];
}

export function itemEdits(change: Change<CodexItem>): JsonEdit[] {
  const { item } = change;
  if (change.drop) return dropEdits(item);
  const replace = change.replace?.map(fitted) ?? [];
  if (item.source.form === "mail") return replace.flatMap((each) => mailEdits(item, each));
  return [...idEdits(change), ...contentEdits({ item, replace })];
}
