// A history in an endpoint's own words, whatever holds it: a request, an array, or the lines of a file.
import type { JsonEdit } from "../json/edit.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import type { Change } from "../model/change.ts";
import type { Place } from "../model/item.ts";
import type { Replay } from "../model/replay.ts";

/** Where one element of the history is. The pointer is empty for an element that is a record by itself. */
export interface Address {
  place: Place;
  pointer: string;
}

export interface Slot extends Address {
  value: JsonObject;
}

export interface WireEdit {
  place: Place;
  edit: JsonEdit;
}

export interface WireReplay extends Replay {
  /** Takes the final change of each changed item, in replay order. */
  wireEdits(changes: readonly Change[]): WireEdit[];
}

/** Such a history names no provider, and is judged as Copilot's. */
export const WIRE_ENDPOINT = "copilot";

export function slotsIn(values: readonly unknown[], place: Place, pointer: string): Slot[] {
  return values.flatMap((value, index) => (isObject(value) ? [{ value, place, pointer: `${pointer}/${index}` }] : []));
}

export const editsAt = (place: Place, edits: readonly JsonEdit[]): WireEdit[] => edits.map((edit) => ({ place, edit }));
