// What an item remembers of where it came from, so that a change to it can become edits.
import type { JsonObject } from "../../json/value.ts";
import { addImage, partsOf } from "../../model/content.ts";
import { isImage } from "../../model/part.ts";
import type { Sourced } from "../session.ts";
import type { Location } from "./conversation.ts";
import type { Route } from "./route.ts";

/** A message without its content. */
export interface Outline {
  at: Location;
  route: Route;
  isSent: boolean;
  parts: Location[];
  /** Its reasoning parts that have text. */
  thoughts: Location[];
  items: PartItem[];
}

/** An image or a blank text inside an item. */
export interface Piece {
  at: Location;
  /** Kept only for an image whose media type is wrong. */
  url?: string;
}

export interface PartSource {
  message: Outline;
  /** A call and its output share one part. A prompt has all of its message's, and reasoning those with its ID. */
  parts: Location[];
  /** The key in `metadata` under which the provider's client keeps its ID or signature. */
  namespace: string | undefined;
  /** By the pointer that the model knows each by. */
  pieces?: Map<string, Piece>;
  /** For an output: where in its part the text is, whether files go with it, and if they are images, the text. */
  output?: { pointer: string; hasFiles: boolean; text?: string };
  /** It is empty text, or reasoning that is never sent. */
  isEmpty?: boolean;
  /** For a prompt: opencode wrote all of it. */
  isHostsOwn?: boolean;
}

export type PartItem = Sourced<PartSource>;

export function addPiece({ source }: PartItem, pointer: string, piece: Piece): void {
  source.pieces ??= new Map();
  source.pieces.set(pointer, piece);
}

/** A prompt's image goes out under its URL's media type, and a tool's under `mime`. */
export function addFile(item: PartItem, pointer: string, at: Location, { url, mime }: JsonObject): void {
  if (typeof url !== "string" || !url.startsWith("data:") || !String(mime).startsWith("image/")) return;
  addImage(item, pointer, item.kind === "prompt" ? url : url.slice(url.indexOf(",") + 1), mime);
  const image = partsOf(item).at(-1);
  if (image?.pointer !== pointer || !isImage(image)) return;
  addPiece(item, pointer, image.mediaType === image.actualType ? { at } : { at, url });
}

/** Whether the item keeps its message from going out empty on Messages. */
export function holdsContent({ kind, protocol, source }: PartItem): boolean {
  return kind === "reasoning" ? protocol === "messages" : !source.isEmpty;
}
