export type Kind = "text" | "int" | "num" | "bool" | "obj" | "list";

export interface Field {
  name: string;
  kind: Kind;
  isRequired: boolean;
  /** Every version takes null for it. For the other optional fields, only the newer ones do. */
  isNullable: boolean;
  /** The fields of an object, or of each object in a list. */
  inner: Field[];
}

/** Reads words of the form `name`, then `:kind` unless it is text, then `!` if required or `?` if nullable. */
export function fields(words: string, inner: Record<string, Field[]> = {}): Field[] {
  return words.split(/\s+/).map((word) => {
    const [name = "", kind = "text"] = word.replace(/[!?]$/, "").split(":");
    const [isRequired, isNullable] = [word.endsWith("!"), word.endsWith("?")];
    return { name, kind: kind as Kind, isRequired, isNullable, inner: inner[name] ?? [] };
  });
}
