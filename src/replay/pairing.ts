import type { ReplayItem } from "./item.ts";
import { isCall, isOutput, typeInfo } from "./item-types.ts";

interface Waiting {
  calls: ReplayItem[];
  answered: number;
}

/** Links each output to a call before it: of the latest response that used its call ID, the first unanswered. */
export function pairCalls(items: Iterable<ReplayItem>): void {
  const waiting = new Map<string, Waiting>();
  const keyOf = (family: string | undefined, id: unknown): string => `${family} ${typeof id === "object" ? "" : id}`;
  for (const item of items) {
    const { call, output } = typeInfo(item.type);
    if (isCall(item)) {
      const key = keyOf(call, item.callId);
      const queue = waiting.get(key);
      if (queue?.calls[0]?.response === item.response) queue.calls.push(item);
      else waiting.set(key, { calls: [item], answered: 0 });
      // Its output may name either of the call's IDs.
      if (item.type === "local_shell_call" && item.id !== item.callId)
        waiting.set(keyOf(call, item.id), { calls: [item], answered: 0 });
    } else if (isOutput(item)) {
      const queue = waiting.get(keyOf(output, item.callId));
      item.answers = queue && (queue.calls[queue.answered++] ?? queue.calls.at(-1));
    }
  }
}

/** For stores that do not mark responses: a run of model output is one response. */
export function numberResponses(items: Iterable<ReplayItem>, first = 0): void {
  let response = first;
  let previous: ReplayItem | undefined;
  for (const item of items) {
    if (!item.isModelOutput || !previous?.isModelOutput) response += 1;
    item.response = response;
    previous = item;
  }
}

/** For hosts that send only the first output of a call that they send. The others stay linked, to follow a rename. */
export function leaveOutUnpaired(items: Iterable<ReplayItem>): void {
  const answered = new Set<unknown>();
  for (const item of items) {
    if (!isOutput(item)) continue;
    if (item.answers?.exposure !== "sent" || answered.has(item.answers)) item.exposure = "absent";
    answered.add(item.answers);
  }
}
