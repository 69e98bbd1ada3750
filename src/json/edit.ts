import { StoreError } from "../common/errors.ts";
import { pointerKeys } from "./pointer.ts";

/** Pointers address the value as it was before any edit of the same list. */
export type JsonEdit =
  | { op: "set"; pointer: string; value: unknown }
  | { op: "remove"; pointer: string }
  | { op: "insertAfter"; pointer: string; value: unknown }
  | { op: "renameKey"; pointer: string; key: string }
  /** Puts the value inside a new object, under `key`. */
  | { op: "wrap"; pointer: string; key: string }
  /** Edits the JSON text that a string holds. */
  | { op: "editText"; pointer: string; edits: JsonEdit[] };

export interface EditTree {
  edits: JsonEdit[];
  children: Map<string, EditTree>;
}

/** The appliers recurse along the tree. */
const MAX_EDIT_DEPTH = 500;

export function toEditTree(edits: readonly JsonEdit[]): EditTree {
  const root: EditTree = { edits: [], children: new Map() };
  for (const edit of edits) {
    const keys = pointerKeys(edit.pointer);
    if (keys.length > MAX_EDIT_DEPTH)
      throw new StoreError(`an ID is nested past the limit of ${MAX_EDIT_DEPTH} levels for an edit`);
    let tree = root;
    for (const key of keys) {
      const child = tree.children.get(key) ?? { edits: [], children: new Map() };
      tree.children.set(key, child);
      tree = child;
    }
    tree.edits.push(edit);
  }
  return root;
}

export function editsOf<Op extends JsonEdit["op"]>(tree: EditTree | undefined, op: Op): (JsonEdit & { op: Op })[] {
  return tree?.edits.filter((edit): edit is JsonEdit & { op: Op } => edit.op === op) ?? [];
}

export function lastEdit<Op extends JsonEdit["op"]>(
  tree: EditTree | undefined,
  op: Op,
): (JsonEdit & { op: Op }) | undefined {
  return editsOf(tree, op).at(-1);
}

/** Sets a member, or removes it when `value` is null. */
export function setOrRemove(pointer: string, value: string | null): JsonEdit {
  return value === null ? { op: "remove", pointer } : { op: "set", pointer, value };
}
