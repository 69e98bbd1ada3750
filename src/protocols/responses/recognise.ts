import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import { isKnownType, typeNamed } from "./item-types.ts";

const OWN_PARTS = new Set<unknown>(["input_text", "output_text", "input_image", "input_file"]);

/** Whether it could be an item of no other protocol or format. */
export function isResponsesOnly(item: JsonObject): boolean {
  const type = textOf(item.type);
  if (type === undefined || type === "message") {
    if (typeof item.role !== "string" || !("content" in item)) return false;
    const partTypes = elementsOf(item.content).map((part) => fieldsOf(part).type);
    if (partTypes.some((each) => OWN_PARTS.has(each))) return true;
    return type === "message" && partTypes.every((each) => each === "refusal");
  }
  if (type === "reasoning")
    return (
      ["summary", "encrypted_content", "providerData"].some((key) => key in item) || ("id" in item && !("text" in item))
    );
  const { kind, family } = typeNamed(type);
  if (family) return "call_id" in item || "callId" in item;
  return kind === "compaction" ? "encrypted_content" in item : isKnownType(type) && type.endsWith("_call");
}
