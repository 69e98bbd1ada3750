import type { JsonObject } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import type { ItemFields, ProtocolName } from "../../model/item.ts";
import type { Entry, Model, PiItem } from "./entry.ts";
import type { FlawKind } from "./flaws.ts";

/** How one of the hosts that share pi's entry format differs from the others. */
export interface Dialect {
  /** The other host that a line shows the file to belong to, if any. */
  disowns?(value: JsonObject): string | undefined;
  /** Between the halves of a tool ID. */
  separator?: RegExp;
  /** Reads what pi itself does not store. It may set `isExcluded` and `isLocal`. */
  extend?(entry: Entry, value: JsonObject, mode: TextPolicy): void;
  /** Stands in for `addImage`, where the bytes may lie outside the entry. */
  addImage?(item: Pick<ItemFields, "kind" | "facts">, pointer: string, data: unknown, statedType: unknown): void;

  replaysFailedTurns?: boolean;
  /** It leaves out a result that has no call, and a second one. */
  dropsOrphans?: boolean | "on-responses";
  /** It sends each result directly after its call, wherever that result is stored. */
  movesResults?: boolean;
  /** It gives a call a new ID if an earlier one had the same. */
  renamesRepeats?: boolean;
  /** Which parts of one message may get the same made-up ID. */
  fallbackClashes: "texts" | "texts-and-thinking" | "none";
  /** Lowers the exposure of what this version is known to hide. `modelInUse` has the next request's protocol. */
  hide?(item: PiItem, modelInUse: Model | undefined): void;
  /** How many messages it puts before the stored ones, where that differs from pi. */
  leadingItems?: Partial<Record<ProtocolName, number>>;
  /** Whether it stops at this flaw, or starts afresh. Unset: none is reported. `entry` is unset for the file's own. */
  failsOn?(flaw: FlawKind, entry: Entry | undefined): boolean;
}
