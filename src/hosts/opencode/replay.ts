import { fieldsOf, textOf } from "../../json/value.ts";
import type { TextPolicy } from "../../model/content.ts";
import { createItem, hasId, isOverlong, isReasoning, numbered } from "../../model/item.ts";
import { numberResponses } from "../../protocols/pairing.ts";
import type { RecordRef } from "../../storage/record.ts";
import type { StoredSession } from "../session.ts";
import { storedReplay } from "../session.ts";
import { UnknownShapes } from "../unknown-shapes.ts";
import type { Conversation, Message } from "./conversation.ts";
import { partEdits } from "./edits.ts";
import { assistantItems, type PartItem, type PartSource } from "./part-items.ts";

/** Versions before 1.1.65 send stored IDs to every provider, and reasoning as a reference. */
function sendsAllIds(version: string | undefined): boolean {
  if (!version || !/^\d+\.\d+\.\d+$/.test(version)) return false;
  const [major = 0, minor = 0, patch = 0] = version.split(".").map(Number);
  return major === 0 || (major === 1 && (minor === 0 || (minor === 1 && patch < 65)));
}

function isSkipped({ info, parts }: Message): boolean {
  if (!info.error) return false;
  const hasContent = parts.some(({ value }) => value.type !== "step-start" && value.type !== "reasoning");
  return !(fieldsOf(info.error).name === "MessageAbortedError" && hasContent);
}

function errorOf({ info, record }: Message): { text: string; place: RecordRef } | undefined {
  const { message, responseBody } = fieldsOf(fieldsOf(info.error).data);
  return info.error ? { text: `${textOf(responseBody) ?? ""} ${textOf(message) ?? ""}`, place: record } : undefined;
}

function setExposure(item: PartItem, isOld: boolean, isTakenOver: boolean): void {
  const isCopilot = item.source.provider.startsWith("github-copilot");
  if (item.source.namespace !== "openai" || isTakenOver || !(isCopilot || isOld)) item.idExposure = "withheld";
  if (!isReasoning(item) || (isOld && !isTakenOver)) return;
  // Later versions send Copilot no reasoning. A bad ID there still marks a session that an older one cannot resume.
  const isBadId = item.idExposure === "sent" && hasId(item) && (typeof item.id !== "string" || isOverlong(item.id));
  if (isCopilot && !isBadId) item.exposure = item.exposure === "sent" ? "withheld" : "absent";
}

export function toSession({ id, version, messages }: Conversation, mode: TextPolicy): StoredSession {
  const unknown = new UnknownShapes();
  const items: PartItem[] = [];
  const firstItemOf = new Map<unknown, number>();
  const tailOfCompaction = new Map<unknown, unknown>();
  let replayStart = 0;
  let lastError: { text: string; place: RecordRef } | undefined;
  for (const message of messages) {
    const { info, parts, record } = message;
    firstItemOf.set(message.id, items.length);
    if (info.role !== "assistant") {
      const compaction = parts.find(({ value }) => value.type === "compaction");
      if (compaction) tailOfCompaction.set(message.id, compaction.value.tail_start_id);
      const source: PartSource = { parts: [], namespace: undefined, provider: "" };
      items.push(createItem({ kind: "prompt", place: record, pointer: "", endpoint: "other" }, source));
      continue;
    }
    const own = assistantItems(message, unknown, mode);
    numberResponses(own, items.length);
    if (isSkipped(message)) for (const item of own) item.exposure = "dormant";
    for (const item of own) items.push(item);
    lastError = errorOf(message);
    if (info.summary === true && info.finish && !info.error && tailOfCompaction.has(info.parentID))
      replayStart = firstItemOf.get(tailOfCompaction.get(info.parentID)) ?? firstItemOf.get(info.parentID) ?? 0;
  }

  // IDs under `copilot` show that a version which strips them has taken the session over.
  const isTakenOver = items.some((item) => item.source.namespace === "copilot" && hasId(item));
  const isOld = sendsAllIds(version);
  for (const item of numbered(items)) {
    if (item.index < replayStart) item.exposure = "dormant";
    setExposure(item, isOld, isTakenOver);
  }
  const sendsLongIds = items.some(
    (item) => item.exposure === "sent" && item.idExposure === "sent" && isOverlong(item.id),
  );
  return {
    id,
    replays: [
      storedReplay(
        {
          items,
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
          protocol: items.findLast(({ isModelOutput }) => isModelOutput)?.protocol ?? "responses",
          changes: ["drop", "set-id"],
          allows: ({ item, drop }) => !drop || isReasoning(item),
          followerIds: "remove",
          orphanRepair: "none",
          leadingItems: 1,
        },
        partEdits,
      ),
    ],
    unchecked: unknown.notes,
    advice: sendsLongIds ? "Upgrading opencode to 1.17.18 or later also cures overlong item IDs." : undefined,
  };
}
