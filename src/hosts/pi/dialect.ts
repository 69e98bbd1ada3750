import type { JsonObject } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import type { Entry, Model, PiItem } from "./entry.ts";

/** How one of the hosts that share pi's entry format differs from the others. */
export interface Dialect {
  /** The other host that a line shows the file to belong to, if any. */
  disowns?(value: JsonObject): string | undefined;
  /** Between the halves of a tool ID. */
  separator?: RegExp;
  /** Reads what pi itself does not store. */
  extend?(entry: Entry, value: JsonObject, mode: TextPolicy): void;
  replaysFailedTurns?: boolean;
  dropsOrphans?: boolean;
  /** Which parts of one message may get the same made-up ID. */
  fallbackClashes: "texts" | "texts-and-thinking" | "none";
  /** Lowers the exposure of what this version is known to hide. */
  hide?(item: PiItem, modelInUse: Model | undefined): void;
}
