export const MAX_ID_LENGTH = 64;

export type Target = "copilot" | "openai";
export type Endpoint = Target | "other";

/**
 * Whether something stored reaches the endpoint.
 * - `sent`: on the next turn.
 * - `dormant`: not as things stand, but it could come back.
 * - `withheld`: never, by all that is known of the host. A recorded error can prove otherwise.
 * - `absent`: no part of any replay.
 */
export type Exposure = "sent" | "dormant" | "withheld" | "absent";

/** What a store allows to be done to an item's ID. */
export type IdEdit = "rewrite" | "remove" | "either" | "none";

export type Ciphertext = "intact" | "missing" | "redacted" | "placeholder" | "unreadable";

export interface Place {
  path: string;
  line?: number;
  row?: string | number;
}

/** One element of the `input[]` that a host would send: what the rules need, and no conversation content. */
export interface ReplayItem {
  /** The position in `Replay.items`. */
  index: number;
  /** The Responses item type. */
  type: string;
  /** Whether the model produced it, as opposed to the user, the host or a tool. */
  isModelOutput: boolean;
  /** Items of one model response share a number. */
  response: number;
  endpoint: Endpoint;
  /** From an Anthropic, Gemini or Chat Completions turn: counted, but never judged or changed. */
  isForeign: boolean;
  exposure: Exposure;

  id: unknown;
  idExposure: Exposure;
  idEdit: IdEdit;
  callId: unknown;
  callIdExposure: Exposure;
  /** For an output, its call. */
  answers: ReplayItem | undefined;

  place: Place;
  /** The JSON pointer of the stored item in its record, and the keys under it that hold the IDs. */
  pointer: string;
  idKey: string;
  callIdKey: string;

  ciphertext: Ciphertext | undefined;
  /** A call that needs no stored output: the host makes one up, or it may come later. */
  needsNoOutput: boolean | undefined;
  quirks: Quirks;
}

/** What is true of few items. It is kept apart, so that the others stay small. */
export interface Quirks {
  readonly hasPlainReasoning?: boolean;
  readonly hasBadName?: boolean;
  /** A hash of all that a call says. Set where the store allows a second copy of a call to be removed. */
  readonly callDigest?: string | undefined;
  /** Its record cannot grow enough to hold a new call ID. */
  readonly hasNoRoomForCallId?: boolean;
  /** It is dormant only because the host's version is known to leave it out. */
  readonly isHiddenByVersion?: boolean;
  /** The host makes the item's ID by putting this before its call ID. */
  readonly idPrefixOnCallId?: string;
  /** The host stores reasoning without an ID as a matter of course. */
  readonly isIdOptional?: boolean;
  /** An output that names its call in a way that the host does not pair. */
  readonly isMislinked?: boolean;
  /** It has no ID, and the host gives it the same one as an earlier item of its response. */
  readonly sharesFallbackId?: "always" | "after-model-switch";
}

const NO_QUIRKS: Quirks = {};

/** What a store can do and what its host expects, as far as the rules care. */
export interface ReplayTraits {
  /** A part of a conversation whose rest is elsewhere, so pairing cannot be judged. */
  isFragment?: boolean;
  /** The request says `store: false`. */
  isStateless?: boolean;
  /** How to part the rest of a response from its dropped reasoning, where the item allows either. */
  followerIds: "rewrite" | "remove";
  /** `keep`: an output can leave the replay while its text stays in the store. */
  orphanRepair: "keep" | "remove" | "none";
  canAddOutputs?: boolean;
  /** How many items the host puts before the stored ones, such as a system prompt. Unset if that varies. */
  leadingItems?: number;
  /** Text that tells an item from the others, for a new ID that its old one alone cannot give. */
  saltOf?(item: ReplayItem): string;
}

export interface Replay<Item extends ReplayItem = ReplayItem> extends ReplayTraits {
  /** Sent items are in replay order. Each response's items are adjacent, sent or not. */
  items: Item[];
}

export type ItemFields = Pick<ReplayItem, "type" | "place" | "pointer" | "endpoint"> & Partial<ReplayItem>;

/**
 * Hosts keep their own `source` on each item, to turn a change into edits.
 * Every field is spelled out, because the rules run several times faster over items of one shape.
 */
export function createItem<Source>(fields: ItemFields, source: Source): ReplayItem & { source: Source } {
  return {
    index: fields.index ?? -1,
    type: fields.type,
    isModelOutput: fields.isModelOutput ?? false,
    response: fields.response ?? -1,
    endpoint: fields.endpoint,
    isForeign: fields.isForeign ?? false,
    exposure: fields.exposure ?? "sent",
    id: fields.id,
    idExposure: fields.idExposure ?? "sent",
    idEdit: fields.idEdit ?? "none",
    callId: fields.callId,
    callIdExposure: fields.callIdExposure ?? "sent",
    answers: fields.answers,
    place: fields.place,
    pointer: fields.pointer,
    idKey: fields.idKey ?? "id",
    callIdKey: fields.callIdKey ?? "call_id",
    ciphertext: fields.ciphertext,
    needsNoOutput: fields.needsNoOutput,
    quirks: fields.quirks ?? NO_QUIRKS,
    source,
  };
}

export function addQuirks(item: Pick<ItemFields, "quirks">, quirks: Quirks): void {
  item.quirks = item.quirks && item.quirks !== NO_QUIRKS ? { ...item.quirks, ...quirks } : quirks;
}

export function numbered<Item extends ReplayItem>(items: Item[]): Item[] {
  for (const [index, item] of items.entries()) item.index = index;
  return items;
}

export function hideByVersion(item: ReplayItem): void {
  if (item.exposure !== "sent") return;
  item.exposure = "dormant";
  addQuirks(item, { isHiddenByVersion: true });
}

export const isLive = (exposure: Exposure): boolean => exposure === "sent" || exposure === "dormant";

export function hasId(item: ReplayItem): boolean {
  return item.id !== undefined && item.id !== null;
}

/** False where the host builds the ID from the call ID, so that it cannot be judged or changed by itself. */
export const ownsId = (item: ReplayItem): boolean => item.quirks.idPrefixOnCallId === undefined;

/** Narrower than `string`, so that a false answer does not rule strings out. */
type Overlong = string & { readonly isOverlong: true };

export function isOverlong(id: unknown): id is Overlong {
  return typeof id === "string" && id.length > MAX_ID_LENGTH;
}
