import { type EditTree, editsOf, type JsonEdit, lastEdit, toEditTree } from "./edit.ts";
import { isObject } from "./value.ts";

/** The in-memory twin of `editBytes`. It copies what it changes and shares the rest with the input. */
export function editValue(value: unknown, edits: readonly JsonEdit[]): unknown {
  return edited(value, toEditTree(edits));
}

function edited(value: unknown, tree: EditTree | undefined): unknown {
  if (!tree) return value;
  const wrap = lastEdit(tree, "wrap");
  const result = unwrapped(value, tree);
  return wrap ? { [wrap.key]: result } : result;
}

function unwrapped(value: unknown, tree: EditTree): unknown {
  const set = lastEdit(tree, "set");
  if (set) return set.value;
  const inner = lastEdit(tree, "editText");
  if (inner) return JSON.stringify(editValue(JSON.parse(String(value)), inner.edits));
  if (tree.children.size === 0) return value;
  if (Array.isArray(value)) {
    return value.flatMap((element, index) => {
      const child = tree.children.get(String(index));
      const kept = lastEdit(child, "remove") ? [] : [edited(element, child)];
      return [...kept, ...editsOf(child, "insertAfter").map((edit) => edit.value)];
    });
  }
  if (!isObject(value)) return value;
  const added = [...tree.children].filter(([, child]) => lastEdit(child, "set")).map(([key]) => key);
  const entries = [...new Set([...Object.keys(value), ...added])].flatMap((key) => {
    const child = tree.children.get(key);
    return lastEdit(child, "remove") ? [] : [[lastEdit(child, "renameKey")?.key ?? key, edited(value[key], child)]];
  });
  return Object.fromEntries(entries);
}
