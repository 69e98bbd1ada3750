import type { Ciphertext } from "../../model/item.ts";

/** Enough to tell prose or a placeholder from an encoding, without reading kilobytes of each item. */
const SAMPLE_LENGTH = 48;

export function judgeCiphertext(content: unknown): Ciphertext {
  if (typeof content !== "string" || content === "") return "missing";
  // Secret masking leaves an ellipsis; a host that cuts long strings leaves a bracketed notice.
  if (content.includes("…") || content.endsWith("truncated large content]")) return "redacted";
  return /^[*<[]|\S \S+ \S/.test(content.slice(0, SAMPLE_LENGTH)) ? "placeholder" : "intact";
}
