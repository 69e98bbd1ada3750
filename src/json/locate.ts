import { bomLength } from "./parse.ts";
import { pointerKeys } from "./pointer.ts";
import { type Member, membersOf, skipSpace } from "./scanner.ts";

/** Gives the line of a pointer in a valid JSON document, or of its nearest parent that exists. */
export function lineFinder(bytes: Buffer): (pointer: string) => number {
  const newlines: number[] = [];
  for (let at = bytes.indexOf(0x0a); at !== -1; at = bytes.indexOf(0x0a, at + 1)) newlines.push(at);
  const containers = new Map<number, Map<string, Member>>();

  return (pointer) => {
    let offset = skipSpace(bytes, bomLength(bytes));
    for (const key of pointerKeys(pointer)) {
      const members = containers.get(offset) ?? new Map(membersOf(bytes, offset).map((each) => [each.key, each]));
      containers.set(offset, members);
      const member = members.get(key);
      if (!member) break;
      offset = member.valueStart;
    }
    return countBelow(newlines, offset) + 1;
  };
}

function countBelow(sorted: readonly number[], limit: number): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? limit) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
