import type { JsonEdit } from "../../json/edit.ts";
import type { Change } from "../../model/change.ts";
import { idEdits } from "../../protocols/responses/edits.ts";
import type { RecordEdit } from "../../storage/record.ts";
import type { PartItem } from "./part-items.ts";

export function partEdits(changes: readonly Change<PartItem>[]): RecordEdit[] {
  return changes.flatMap((change) =>
    change.item.source.parts.map(({ record, pointer }) => {
      // The part stays, and its text with it.
      const removals = ["itemId", "reasoningEncryptedContent"].map(
        (key): JsonEdit => ({ op: "remove", pointer: `${pointer}/metadata/${change.item.source.namespace}/${key}` }),
      );
      return { record, edits: change.drop ? removals : idEdits(change) };
    }),
  );
}
