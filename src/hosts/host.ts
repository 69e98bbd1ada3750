import type { JsonObject } from "../json/value.ts";
import type { Change } from "../model/change.ts";
import type { Replay, ReplayItem } from "../model/item.ts";
import type { JsonDocument, SessionFiles } from "../storage/files.ts";
import type { RecordEdit, RecordRef, StoreEdit } from "../storage/record.ts";
import type { Damage } from "../storage/salvage.ts";
import type { ByteSource } from "../storage/source.ts";
import type { Database } from "../storage/sqlite/database.ts";
import type { RowCodec } from "../storage/sqlite/row-edits.ts";
import type { RowChange } from "../storage/sqlite/row-journal.ts";

/** An item with what its host needs in order to edit it. */
export type Sourced<Source> = ReplayItem & { source: Source };

export interface StoredReplay extends Replay {
  /** Takes the final change of each changed item, in replay order. */
  editsFor(changes: readonly Change[]): Iterable<StoreEdit>;
}

/** Joins a replay with the function that edits it, which may rely on getting that replay's own items back. */
export function storedReplay<Item extends ReplayItem>(
  replay: Replay<Item>,
  editsFor: (changes: readonly Change<Item>[]) => Iterable<StoreEdit>,
): StoredReplay {
  return { ...replay, editsFor: (changes) => editsFor(changes as readonly Change<Item>[]) };
}

export interface RecordedError {
  text: string;
  place: RecordRef;
}

export interface StoredSession {
  id: string;
  /** One, except in a log of requests. */
  replays: StoredReplay[];
  damages?: Damage[];
  /** A damaged line stops the host from loading the session, where others skip it. */
  failsOnDamage?: boolean;
  /** Other files point into this one by byte offset. */
  keepsOffsets?: boolean;
  /** The error that the last turn ended in. */
  lastError?: RecordedError | undefined;
  /** What the user should know, although no rule is about it. */
  notes?: string[];
  /** Why something was not checked. */
  unchecked?: string[];
  /** Why the session must not be written. */
  readOnlyReason?: string | undefined;
  /** Shown with any finding. */
  advice?: string | undefined;
}

export interface LinesFile {
  path: string;
  files: SessionFiles;
  /** The first line that parses. */
  first: JsonObject;
}

export interface DatabaseReader extends RowCodec {
  recognises(database: Database): boolean;
  sessionIds(database: Database): string[];
  /** `substitutes` stand in for the JSON of rows, so that a repair can be read back without writing it. */
  read(database: Database, id: string, substitutes?: ReadonlyMap<string | number, Buffer>): StoredSession;
  /** What the database holds that is not scanned. */
  unscanned?(database: Database): string | undefined;
  /** Throws if this database must not be written. */
  checkWritable?(database: Database): void;
  /** Runs in the transaction that changed a session's rows, for a repair and an undo alike. */
  afterWrite?(database: Database, id: string): void;
  /** Tables that the host rewrites at each turn. Undo restores a run's changes to them only if all are as it left them. */
  bookkeeping?: readonly string[];
  /** Runs at the end of an undo of `changes` if the host has written since. It makes the tables agree, or throws to refuse. */
  keepLaterTurns?(database: Database, id: string, changes: readonly RowChange[]): void;
}

/** A file that is about to be restored: `later`, which the host appended to `repaired`, will follow `original`. */
export interface GrownFile {
  path: string;
  original: ByteSource;
  repaired: ByteSource;
  later: ByteSource;
}

/** Each reader returns undefined for a file that is not its host's. */
export interface Host {
  /** The report's `format`. Backups store it, so it never changes. */
  name: string;
  readLines?(file: LinesFile): StoredSession | undefined;
  readDocument?(document: JsonDocument, files: SessionFiles): StoredSession | undefined;
  database?: DatabaseReader;

  /** Where the host keeps sessions on this machine. They need not exist. */
  defaultStores?(): string[];
  /** If this is one of the host's own folders, the entries in it that lead to sessions. */
  sessionEntries?(folder: string, names: ReadonlySet<string>): string[] | undefined;
  /** Whether a file's name marks it as no live session, whatever it holds. */
  isSideFile?(name: string): boolean;

  /** Says which process is using the session, and what to close. */
  inUse?(path: string, id: string): string | undefined;
  /** What to do for a repair to take effect. */
  reminder?(path: string): string | undefined;
  /** Edits the records of `later` so that they can follow the original, or throws to refuse the undo. */
  keepLaterTurns?(file: GrownFile): Iterable<RecordEdit>;
  /** Why an undo must not shorten a file to `size` stored bytes, which is 0 if it would remove the file. */
  undoObstacle?(path: string, size: number): string | undefined;
}
