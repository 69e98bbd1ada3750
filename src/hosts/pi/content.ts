// The content of a prompt or a tool result: texts and images.
import { fieldsOf, textOf } from "../../json/value.ts";
import { addImage, addText, type TextPolicy } from "../../model/content.ts";
import { imageHeader } from "../../model/image.ts";
import type { ItemFields } from "../../model/item.ts";
import type { UnknownShapes } from "../unknown-shapes.ts";
import type { Dialect } from "./dialect.ts";
import type { Entry } from "./entry.ts";
import { asBlock, type Flaws, setTo } from "./flaws.ts";

/** What the readers of one transcript share. */
export interface Reader {
  dialect: Dialect;
  mode: TextPolicy;
  separator: RegExp;
  unknown: UnknownShapes;
  flaws: Flaws;
}

/** Shared by all messages, since a long session would otherwise hold each of them many thousand times. */
const MESSAGE_POINTERS = Array.from({ length: 16 }, (_, index) => `/message/content/${index}`);

export const contentPointer = ({ kind }: Entry): string =>
  kind === "content-edit" ? "/replacement/content" : "/message/content";

export function blockPointer(list: string, index: number): string {
  return (list === "/message/content" && MESSAGE_POINTERS[index]) || `${list}/${index}`;
}

export function readContent(
  item: Pick<ItemFields, "kind" | "size" | "facts">,
  entry: Entry,
  content: unknown,
  list: string,
  { dialect, mode, flaws }: Reader,
): void {
  if (typeof content === "string" && entry.kind !== "result") {
    addText(item, content, mode);
    return;
  }
  const blocks = flaws.blocksOf(entry, content, list, entry.kind === "other" ? "no-custom-content" : "no-content");
  for (let index = 0; index < blocks.length; index += 1) {
    const pointer = blockPointer(list, index);
    flaws.checkBlock(entry, blocks[index], pointer);
    const { type, text, data, mimeType } = fieldsOf(asBlock(blocks[index]));
    if (type === "text") addText(item, text, mode);
    if (type !== "image") continue;
    (dialect.addImage ?? addImage)(item, pointer, data, mimeType);
    if (typeof mimeType === "string") continue;
    const at = `${pointer}/mimeType`;
    const mend = setTo(at, imageHeader(textOf(data) ?? "")?.type ?? "image/png", "set the media type");
    flaws.add("no-media-type", entry, at, "an image has no media type", mend);
  }
}
