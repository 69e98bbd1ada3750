import { groupBy } from "../../common/group-by.ts";
import { fieldsOf, isObject, textOf } from "../../json/value.ts";
import { type Change, type Replacement, UNKNOWN_RESULT } from "../../model/change.ts";
import type { RecordEdit, StoreEdit } from "../../storage/record.ts";
import { imagesOf, noteFor, resultContent, resultWith } from "./content.ts";
import type { ChatItem, History } from "./history.ts";
import { resultsOf } from "./requests.ts";
import { cutBack, isCutAwayBy } from "./rewind.ts";
import { ID_SUFFIX } from "./round-items.ts";
import { isUnwritten, type Stored } from "./stored.ts";

const storedIdOf = (call: ChatItem): string => textOf(call.source.stored.fields.id) ?? "";

export function canEdit(history: History, change: Change): boolean {
  const item = history.items[change.item.index];
  if (!item || item === history.summaryItem || isUnwritten(item.source.stored) || change.id !== undefined) return false;
  if (change.drop) return ["reasoning", "call", "output"].includes(item.kind);
  // Versions that add no suffix keep one result for two calls with one ID, and it cannot follow both.
  const call = (item.answers as ChatItem | undefined) ?? item;
  const sharesResult = (other: ChatItem): boolean =>
    other.kind === "call" &&
    other !== call &&
    other.source.request === call.source.request &&
    storedIdOf(other) === storedIdOf(call);
  return change.callId === undefined || ID_SUFFIX.test(storedIdOf(call)) || !history.items.some(sharesResult);
}

function replacementEdit({ kind, source }: ChatItem, replacement: Replacement): RecordEdit | undefined {
  const { stored, request } = source;
  if (replacement.what === "content")
    return kind === "call"
      ? stored.at("arguments").set(JSON.stringify({ note: replacement.note }))
      : stored.at("content").set(resultContent(replacement.note));
  const image = imagesOf(request).find(({ pointer }) => pointer === replacement.part.pointer);
  if (replacement.what === "part") return image?.set(noteFor(image, replacement.note ?? ""));
  const url = textOf(fieldsOf(image?.fields.imageUrl).url)?.replace(/^data:[^;,]*/, `data:${replacement.mediaType}`);
  return url ? image?.at("imageUrl").at("url").set(url) : image?.at("mimeType").set(replacement.mediaType);
}

/** The stored ID of a call, or the key of its result, after a change. The suffix stays, and keeps it unique. */
function idAfter({ item, callId }: Change<ChatItem>): string {
  const id = storedIdOf((item.answers as ChatItem | undefined) ?? item);
  return callId === undefined ? id : callId + (ID_SUFFIX.exec(id)?.[0] ?? "");
}

function* itemEdits(change: Change<ChatItem>): Generator<RecordEdit> {
  const { item, drop, callId, replace = [] } = change;
  const { stored } = item.source;
  if (drop) {
    yield stored.remove();
    return;
  }
  if (callId !== undefined)
    yield item.kind === "call"
      ? stored.at("id").set(idAfter(change))
      : stored.edit({ op: "renameKey", pointer: stored.pointer, key: idAfter(change) });
  yield* replace.flatMap((replacement) => replacementEdit(item, replacement) ?? []);
}

/** A request with no result at all has no object to hold one. */
function* addedResults(changes: readonly Change<ChatItem>[]): Generator<RecordEdit> {
  for (const [request, added] of groupBy(changes, ({ item }) => item.source.request)) {
    const results = resultsOf(request);
    const entries = added.map((change) => [idAfter(change), resultWith(UNKNOWN_RESULT)] as const);
    if (isObject(results.value)) yield* entries.map(([id, result]) => results.at(id).set(result));
    else yield results.set(Object.fromEntries(entries));
  }
}

export function* chatEdits(chat: Stored, history: History, changes: readonly Change<ChatItem>[]): Generator<StoreEdit> {
  const cut = changes.find((change) => change.cutBack)?.item;
  const kept = changes.filter(({ item }) => !(cut && isCutAwayBy(cut, item)));
  for (const change of kept) yield* itemEdits(change);
  yield* addedResults(kept.filter(({ addOutput, drop }) => addOutput && !drop));
  if (cut) yield* cutBack(chat, history, cut);
}
