// oh-my-pi keeps the bytes of all but the smallest images in `blobs`, beside `sessions`, under their SHA-256.
import fs from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "../../common/errors.ts";
import { addImage, addPart } from "../../model/content.ts";
import type { Dialect } from "../pi/dialect.ts";

export function imageReader(sessionPath: string): NonNullable<Dialect["addImage"]> {
  const agentFolder = /^(.*)[\\/]sessions[\\/]/.exec(resolve(sessionPath))?.[1];
  return (item, pointer, data, statedType) => {
    const hash = typeof data === "string" ? /^blob:sha256:([0-9a-f]{64})$/.exec(data)?.[1] : undefined;
    const stored =
      hash && agentFolder ? attempt(() => fs.readFileSync(join(agentFolder, "blobs", hash), "base64")) : undefined;
    if (!hash || stored) addImage(item, pointer, stored ?? data, statedType);
    // Older versions send the reference in place of a blob that is lost.
    else
      addPart(item, {
        kind: "image",
        pointer,
        size: 0,
        mediaType: undefined,
        actualType: undefined,
        longestSide: undefined,
      });
  };
}
