// Takes the changes of a row journal back, without touching what the host has written since.
import { checksumOf, type RowChange, type RowJournal, rowName } from "./row-journal.ts";
import { pick } from "./table.ts";

type RowState = "as-left" | "restored" | "changed";

function stateOf(journal: RowJournal, { table, key, before, after }: RowChange): RowState {
  const [now] = journal.table(table).select(key);
  if (!now) return !after ? "as-left" : before ? "changed" : "restored";
  if (after && checksumOf(pick(now.cells, after.columns)) === after.sha256) return "as-left";
  const isAsBefore = before && Object.entries(before.cells).every(([name, cell]) => now.cells[name] === cell);
  return isAsBefore ? "restored" : "changed";
}

export interface RowUndo {
  /** The changes to take back, last first. */
  due: RowChange[];
  /** The host has written its bookkeeping since, so none of that is among them. */
  skipsBookkeeping: boolean;
}

/** None if the host has changed one of the rows, taken its key, or made a row that depends on it. */
export function planRowUndo(
  journal: RowJournal,
  changes: readonly RowChange[],
  bookkeeping: readonly string[],
): RowUndo | undefined {
  const rows = changes.map((change) => ({
    change,
    state: stateOf(journal, change),
    isBookkeeping: bookkeeping.includes(change.table),
  }));
  const ours = new Set(changes.map(rowName));
  const othersDependents = rows
    .flatMap(({ change: { table, key, before }, state }) =>
      before || state !== "as-left"
        ? []
        : journal.dependentsOf(table, journal.table(table).select(key)[0]?.cells ?? {}),
    )
    .filter((dependent) => !ours.has(rowName(dependent)));
  if (rows.some(({ state, isBookkeeping }) => state === "changed" && !isBookkeeping)) return undefined;
  if (othersDependents.some(({ table }) => !bookkeeping.includes(table))) return undefined;

  const skipsBookkeeping = othersDependents.length > 0 || rows.some(({ state }) => state === "changed");
  const due = rows.filter(({ state, isBookkeeping }) => state === "as-left" && !(isBookkeeping && skipsBookkeeping));
  return { due: due.map(({ change }) => change).reverse(), skipsBookkeeping };
}

export function takeRowsBack(journal: RowJournal, due: readonly RowChange[]): void {
  for (const { table, key, before, after } of due) {
    if (!before) journal.delete(table, key);
    else if (after) journal.update(table, key, before.cells);
    else journal.insert(table, before);
  }
}
