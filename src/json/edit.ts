/** Pointers address the value as it was before any edit of the same list. */
export type JsonEdit =
  | { op: "set"; pointer: string; value: unknown }
  | { op: "remove"; pointer: string }
  | { op: "insertAfter"; pointer: string; value: unknown }
  /** `pointer` is the array. */
  | { op: "insertFirst"; pointer: string; value: unknown }
  /** Moves an array element, with its edits, to after an element of the same array or of another. */
  | { op: "moveAfter"; pointer: string; after: string }
  | { op: "moveFirst"; pointer: string; into: string }
  | { op: "renameKey"; pointer: string; key: string }
  /** Puts the value inside a new object, under `key`. */
  | { op: "wrap"; pointer: string; key: string }
  /** Edits the JSON text that a string holds. */
  | { op: "editText"; pointer: string; edits: JsonEdit[] };

/** Sets a member, or removes it when `value` is null. */
export function setOrRemove(pointer: string, value: string | null): JsonEdit {
  return value === null ? { op: "remove", pointer } : { op: "set", pointer, value };
}
