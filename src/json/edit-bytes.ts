import { type EditTree, editsOf, type JsonEdit, lastEdit, toEditTree } from "./edit.ts";
import { endOfValue, type Member, membersOf, OPEN_OBJECT, skipSpace } from "./scanner.ts";

type Piece = Buffer | string;

/** Applies edits to valid JSON text. Every byte that no edit is about stays as it is. */
export function editBytes(bytes: Buffer, edits: readonly JsonEdit[]): Buffer {
  const start = skipSpace(bytes, 0);
  const end = endOfValue(bytes, start);
  const pieces: Piece[] = [bytes.subarray(0, start)];
  writeValue(bytes, start, end, toEditTree(edits), pieces);
  pieces.push(bytes.subarray(end));
  return Buffer.concat(pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)));
}

function writeValue(bytes: Buffer, start: number, end: number, tree: EditTree | undefined, out: Piece[]): void {
  const wrap = lastEdit(tree, "wrap");
  const set = lastEdit(tree, "set");
  const inner = lastEdit(tree, "editText");
  if (wrap) out.push(`{${JSON.stringify(wrap.key)}:`);
  if (set) out.push(JSON.stringify(set.value));
  else if (inner) {
    const text = Buffer.from(JSON.parse(bytes.toString("utf8", start, end)));
    out.push(JSON.stringify(editBytes(text, inner.edits).toString()));
  } else if (tree?.children.size) writeContainer(bytes, start, end, tree, out);
  else out.push(bytes.subarray(start, end));
  if (wrap) out.push("}");
}

function writeContainer(bytes: Buffer, start: number, end: number, tree: EditTree, out: Piece[]): void {
  const members = membersOf(bytes, start);
  // JSON.parse takes the last of a repeated key, so that is the one to edit.
  const effective = new Map(members.map((member) => [member.key, member]));
  const indent = bytes.subarray(start + 1, members[0]?.start ?? start + 1);
  let written = 0;
  const separate = (gap: Piece = `,${indent}`): number => out.push(written++ === 0 ? indent : gap);

  out.push(bytes.subarray(start, start + 1));
  for (const [index, member] of members.entries()) {
    const child = tree.children.get(member.key);
    const previous = members[index - 1];
    if (!lastEdit(child, "remove")) {
      separate(previous && bytes.subarray(previous.end, member.start));
      writeMember(bytes, member, effective.get(member.key) === member ? child : undefined, out);
    }
    for (const { value } of editsOf(child, "insertAfter")) {
      separate();
      out.push(JSON.stringify(value));
    }
  }
  for (const [key, child] of bytes[start] === OPEN_OBJECT ? tree.children : []) {
    const set = effective.has(key) || lastEdit(child, "remove") ? undefined : lastEdit(child, "set");
    if (!set) continue;
    separate();
    out.push(`${JSON.stringify(key)}:${JSON.stringify(set.value)}`);
  }
  const emptied = written === 0 && members.length > 0;
  out.push(bytes.subarray(emptied ? end - 1 : (members.at(-1)?.end ?? start + 1), end));
}

function writeMember(bytes: Buffer, member: Member, tree: EditTree | undefined, out: Piece[]): void {
  if (!tree) {
    out.push(bytes.subarray(member.start, member.end));
    return;
  }
  const rename = lastEdit(tree, "renameKey");
  out.push(rename ? JSON.stringify(rename.key) : bytes.subarray(member.start, member.keyEnd));
  out.push(bytes.subarray(member.keyEnd, member.valueStart));
  writeValue(bytes, member.valueStart, member.end, tree, out);
}
