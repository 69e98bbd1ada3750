import type { JsonEdit } from "./edit.ts";
import { type EditTree, lastEdit, slotsOf, withEditTree } from "./edit-tree.ts";
import { fieldsOf, isObject } from "./value.ts";

/** The in-memory twin of `editBytes`. It copies what it changes and shares the rest with the input. */
export function editValue(root: unknown, edits: readonly JsonEdit[]): unknown {
  return withEditTree(edits, (tree) => edited(root, tree, root));
}

function edited(value: unknown, tree: EditTree | undefined, root: unknown): unknown {
  if (!tree) return value;
  const wrap = lastEdit(tree, "wrap");
  const result = unwrapped(value, tree, root);
  return wrap ? { [wrap.key]: result } : result;
}

const memberOf = (parent: unknown, key: string): unknown =>
  Array.isArray(parent) ? parent[Number(key)] : fieldsOf(parent)[key];

function unwrapped(value: unknown, tree: EditTree, root: unknown): unknown {
  const set = lastEdit(tree, "set");
  if (set) return set.value;
  const inner = lastEdit(tree, "editText");
  if (inner) return JSON.stringify(editValue(JSON.parse(String(value)), inner.edits));
  if (tree.children.size === 0) return value;
  if (Array.isArray(value)) {
    return Array.from(slotsOf(tree, value.length), (slot) =>
      "value" in slot
        ? slot.value
        : edited("index" in slot ? value[slot.index] : slot.from.reduce(memberOf, root), slot.tree, root),
    );
  }
  if (!isObject(value)) return value;
  const added = [...tree.children].filter(([, child]) => lastEdit(child, "set")).map(([key]) => key);
  const entries = [...new Set([...Object.keys(value), ...added])].flatMap((key) => {
    const child = tree.children.get(key);
    if (lastEdit(child, "remove")) return [];
    return [[lastEdit(child, "renameKey")?.key ?? key, edited(value[key], child, root)]];
  });
  return Object.fromEntries(entries);
}
