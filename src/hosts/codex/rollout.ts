import { resolve } from "node:path";
import { StoreError } from "../../common/errors.ts";
import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import { numbered } from "../../model/item.ts";
import type { SessionFiles } from "../../storage/files.ts";
import { recordsOf } from "../../storage/jsonl.ts";
import type { Damage } from "../../storage/salvage.ts";
import type { LinesFile } from "../host.ts";
import type { Reading } from "../session.ts";
import { storedReplay } from "../session.ts";
import { rolloutEdits } from "./edits.ts";
import { History } from "./history.ts";
import { findRollout } from "./home.ts";
import type { CodexItem } from "./item.ts";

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

export const isHeader = (first: JsonObject): boolean => typeof headerOf(first)?.id === "string";

const OTHER_KIND = { reason: "valid JSON, but no session of a known format" };

export function readRollout({ path, files, first, mode }: LinesFile): Reading {
  const header = headerOf(first);
  const id = textOf(header?.id);
  if (!header || id === undefined) return OTHER_KIND;
  const { segments, isWhole } = lineage({ path, header, end: Number.POSITIVE_INFINITY }, files);
  const history = new History(mode);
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
  if (header === first && items.length === 0 && !("instructions" in first)) return OTHER_KIND;
  const missingParent = isWhole
    ? []
    : ["the parent rollout that it begins with was not found, and Codex needs that file too"];
  return {
    id,
    replays: [
      storedReplay(
        {
          items,
          turns: history.lastError && [
            {
              outcome: "error",
              error: history.lastError,
              place: history.lastError.place,
              protocol: "responses",
              provider: undefined,
              inputEnd: undefined,
              stamp: "",
            },
          ],
          protocol: "responses",
          changes: ["drop", "set-id"],
          allows: ({ item, callId }) => callId === undefined || (item as CodexItem).source.hasRoomForCallId === true,
          followerIds: "remove",
          orphanRepair: "none",
        },
        rolloutEdits,
      ),
    ],
    damages,
    keepsOffsets: true,
    unchecked: [...missingParent, ...history.unknown.notes],
  };
}
