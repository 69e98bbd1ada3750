import { parseRecord } from "../json/parse.ts";
import { skim } from "../json/skim.ts";
import type { TextPolicy } from "../model/content.ts";

/** How much of a session a command needs. */
export interface ReadMode extends TextPolicy {
  /** Parses one record. Unless text is kept, it cuts the middle out of long prose, so never store what it gives. */
  parse(record: Buffer): unknown;
  /**
   * Only `about`, the last turns and what is wrong with single records are wanted. A reader may leave out all else.
   * A file of lines may come without its middle, so nothing may be concluded from a missing record.
   */
  isGlance: boolean;
}

export const STRUCTURE: ReadMode = { keepsText: false, parse: skim, isGlance: false };
export const WHOLE_TEXT: ReadMode = { keepsText: true, parse: parseRecord, isGlance: false };
export const GLANCE: ReadMode = { ...STRUCTURE, isGlance: true };
