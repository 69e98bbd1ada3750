import type { Change } from "../../model/change.ts";
import { numbered, type ReplayItem } from "../../model/item.ts";
import { leaveOutUnpaired } from "../../protocols/pairing.ts";
import type { StoredSession } from "../session.ts";
import { storedReplay } from "../session.ts";
import type { Dialect } from "./dialect.ts";
import { entryEdits } from "./edits.ts";
import type { Entry, Model, PiItem } from "./entry.ts";
import { markFallbackClashes } from "./fallback-ids.ts";
import type { Transcript } from "./transcript.ts";

export function pathToLeaf({ leaf }: Transcript): Entry[] {
  const path: Entry[] = [];
  for (let entry = leaf; entry; entry = entry.parent) path.push(entry);
  return path.reverse();
}

/** The last compaction comes first, then the entries that it kept, then all after it. */
function afterCompaction(path: Entry[], modelInUse: Model | undefined): Entry[] {
  const at = path.findLastIndex(({ kind }) => kind === "compaction");
  const compaction = path[at];
  if (!compaction) return path;
  const isRemote = compaction.compactedBy !== undefined && compaction.compactedBy === modelInUse?.provider;
  const firstKept = compaction.refersTo && !isRemote ? path.indexOf(compaction.refersTo) : -1;
  const kept = firstKept === -1 ? [] : path.slice(firstKept, at).filter(({ kind }) => kind !== "compaction");
  for (const item of compaction.items) if ((item.source.form === "raw") !== isRemote) item.exposure = "dormant";
  return [compaction, ...kept, ...path.slice(at + 1)];
}

/** The entries whose items are sent. A message's last content edit stands in for it. */
function replayedEntries(path: Entry[], dialect: Dialect, modelInUse: Model | undefined): Entry[] {
  const contentEdits = new Map(path.filter(({ kind }) => kind === "content-edit").map((edit) => [edit.refersTo, edit]));
  const replayed: Entry[] = [];
  for (const entry of afterCompaction(path, modelInUse)) {
    const edit = contentEdits.size > 0 ? contentEdits.get(entry) : undefined;
    if (entry.kind === "content-edit" || entry.isExcluded || edit?.isExcluded) continue;
    if (entry.hasFailed && !dialect.replaysFailedTurns) continue;
    replayed.push(edit && entry.kind === "assistant" ? edit : entry);
  }
  return replayed;
}

/** Points a result at the call that is sent, when a content edit stands in for the one that it was linked to. */
function followContentEdit(result: PiItem): void {
  if (result.answers?.exposure !== "dormant") return;
  const standIn = result.source.toolId?.holders.find(
    ({ source, exposure }) => source.form === "tool-call" && exposure === "sent",
  );
  result.answers = standIn ?? result.answers;
}

function saltOf(item: ReplayItem): string {
  return `:${(item as PiItem).source.entry.id}:${item.pointer.split("/").at(-1)}`;
}

export function toSession(id: string, transcript: Transcript, path: Entry[], dialect: Dialect): StoredSession {
  const modelInUse = path.findLast(({ model, isLocal }) => model && !isLocal)?.model;
  const replayed = replayedEntries(path, dialect, modelInUse);
  const lastTurn = path.findLast(({ kind, isLocal }) => kind === "assistant" && !isLocal);
  if (lastTurn?.isResponses) markFallbackClashes(replayed, dialect, modelInUse);

  for (const entry of replayed) entry.isReplayed = true;
  const items: PiItem[] = [];
  let response = 0;
  for (const entry of replayed.concat(transcript.entries.filter(({ isReplayed }) => !isReplayed))) {
    let previous: PiItem | undefined;
    for (const item of entry.items) {
      item.response = item.isModelOutput && previous?.isModelOutput ? response : ++response;
      if (!entry.isReplayed) item.exposure = "dormant";
      dialect.hide?.(item, modelInUse);
      items.push(item);
      previous = item;
    }
  }
  const results = items.filter(({ source, exposure }) => source.form === "tool-result" && exposure === "sent");
  for (const result of results) followContentEdit(result);
  if (dialect.dropsOrphans) leaveOutUnpaired(results);

  const replay = {
    items: numbered(items),
    protocol: !lastTurn || lastTurn.isResponses ? "responses" : "unknown",
    changes: ["drop", "set-id"],
    allows: ({ item, drop }: Change) => !drop || item.kind !== "call",
    followerIds: "rewrite",
    orphanRepair: "keep",
    leadingItems: 1,
    saltOf,
  } as const;
  const errorText = lastTurn?.isResponses && lastTurn.errorText;
  const lastError = errorText ? { text: errorText, place: lastTurn.ref } : undefined;
  return {
    id,
    replays: [
      storedReplay(
        {
          ...replay,
          turns: lastError && [
            {
              outcome: "error",
              error: lastError,
              place: lastError.place,
              protocol: "responses",
              provider: undefined,
              inputEnd: undefined,
              stamp: "",
            },
          ],
        },
        entryEdits,
      ),
    ],
    unchecked: transcript.unknown.notes,
  };
}
