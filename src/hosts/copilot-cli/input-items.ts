// Prompts and tool results. A result's images are stored too, but are never sent after a resume.
import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import { addImage, addPart, addText, type TextPolicy } from "../../model/content.ts";
import { createItem, type ItemFields } from "../../model/item.ts";
import { type ImagePart, isImage } from "../../model/part.ts";
import type { RecordRef } from "../../storage/record.ts";
import { ENDPOINT, type EventItem } from "./event-item.ts";

/** Newer versions store each image once, in an event of its own, and attachments name it. */
export class Assets {
  readonly #images = new Map<unknown, ImagePart>();

  add({ assetId, data }: JsonObject): void {
    const holder: Pick<ItemFields, "kind" | "facts"> = { kind: "prompt" };
    addImage(holder, "", data);
    const image = holder.facts?.parts?.find(isImage);
    if (image) this.#images.set(assetId, image);
  }

  /** The type that is sent is the attachment's, not the asset's. */
  attach(prompt: ItemFields, { data, assetId, mimeType }: JsonObject, pointer: string): void {
    if (typeof mimeType !== "string" || !mimeType.startsWith("image/")) return;
    const image = this.#images.get(assetId);
    if (image) addPart(prompt, { ...image, pointer, mediaType: mimeType });
    else addImage(prompt, pointer, data, mimeType);
  }
}

export function promptItem(event: JsonObject, record: RecordRef, assets: Assets, mode: TextPolicy): EventItem {
  const data = fieldsOf(event.data);
  const fields: ItemFields = { kind: "prompt", place: record, pointer: "/data", endpoint: ENDPOINT };
  // The text is what the user typed, and the size is of what the host made of it.
  addText(fields, data.content, mode);
  fields.size = textOf(data.transformedContent)?.length ?? fields.size ?? 0;
  for (const [index, attachment] of elementsOf(data.attachments).entries())
    assets.attach(fields, fieldsOf(attachment), `/data/attachments/${index}`);
  const isHostsOwn = event.type !== "user.message" || (Boolean(data.source) && data.source !== "user");
  return createItem(fields, { record, isHostsOwn });
}

export function resultItem(data: JsonObject, record: RecordRef, call: EventItem, mode: TextPolicy): EventItem {
  const fields: ItemFields = {
    kind: "output",
    type: `${call.type}_output`,
    protocol: call.protocol,
    place: record,
    pointer: "/data",
    endpoint: ENDPOINT,
    exposure: call.exposure,
    callId: call.callId,
    callIdKey: "toolCallId",
    answers: call,
  };
  addText(fields, data.success ? fieldsOf(data.result).content : fieldsOf(data.error).message, mode);
  return createItem(fields, { record, textPointer: data.success ? "/data/result/content" : "/data/error/message" });
}
