import { resolve } from "node:path";
import { StoreError } from "../../common/errors.ts";
import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import { numbered } from "../../model/item.ts";
import type { SessionFiles } from "../../storage/files.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import { type LinesFile, type StoredSession, storedReplay } from "../host.ts";
import { rolloutEdits } from "./edits.ts";
import { History } from "./history.ts";
import { findRollout } from "./home.ts";

const EARLY_HEADER_KEYS = new Set(["id", "timestamp", "instructions", "git", "cwd", "originator", "cli_version"]);

function headerOf(first: JsonObject): JsonObject | undefined {
  if (first.type === "session_meta") return fieldsOf(first.payload);
  const isEarly = typeof first.timestamp === "string" && Object.keys(first).every((key) => EARLY_HEADER_KEYS.has(key));
  return isEarly ? first : undefined;
}

interface Segment {
  path: string;
  header: JsonObject;
  /** The offset at which the next segment takes over. */
  end: number;
}

/** A fork begins with a part of its parent's file, and so on upwards. Oldest first. */
function lineage(own: Segment, files: SessionFiles): { segments: Segment[]; isWhole: boolean } {
  const segments = [own];
  for (let child = own; child.header.history_base; ) {
    const { thread_id: id, end_byte_offset: end } = fieldsOf(child.header.history_base);
    const path = typeof id === "string" ? findRollout(id, own.path) : undefined;
    if (!path || typeof end !== "number") return { segments, isWhole: false };
    if (segments.some((each) => resolve(each.path) === path))
      throw new StoreError("its chain of parent rollouts forms a loop");
    const [first] = recordsOf(path, files.content(path), []);
    child = { path, header: (first && headerOf(first.value)) ?? {}, end };
    segments.unshift(child);
  }
  return { segments, isWhole: true };
}

export function readRollout({ path, files, first }: LinesFile): StoredSession | undefined {
  const header = headerOf(first);
  const id = textOf(header?.id);
  if (!header || id === undefined) return undefined;
  const { segments, isWhole } = lineage({ path, header, end: Number.POSITIVE_INFINITY }, files);
  const history = new History();
  const damages: Damage[] = [];
  for (const segment of segments) {
    // A parent's refusal and damaged lines are reported with the parent.
    const isOwn = segment.path === path;
    history.lastError = undefined;
    history.useProvider(segment.header.model_provider);
    for (const { value, ref } of recordsOf(segment.path, files.content(segment.path), isOwn ? damages : [])) {
      if (ref.start < segment.end) history.play(value, ref);
      else history.keepForPairing(value, ref);
    }
  }
  const items = numbered(history.finish());
  // The early header alone is too plain to go by.
  if (header === first && items.length === 0 && !("instructions" in first)) return undefined;
  const missingParent = isWhole
    ? []
    : ["the parent rollout that it begins with was not found, and Codex needs that file too"];
  return {
    id,
    replays: [storedReplay({ items, followerIds: "remove", orphanRepair: "none" }, rolloutEdits)],
    damages,
    keepsOffsets: true,
    lastError: history.lastError,
    unchecked: [...missingParent, ...history.unknown.notes],
  };
}
