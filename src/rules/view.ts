import type { Change } from "../model/change.ts";
import { isLive, ownsId, type Replay, type ReplayItem, type Target } from "../model/item.ts";
import type { Refusal } from "./refusal.ts";

export interface Evidence {
  target?: Target | undefined;
  /** What the endpoint said to the last turn. */
  refusal?: Refusal | undefined;
}

/** The slices of a replay that rules look at. */
export class View {
  readonly replay: Replay;
  readonly evidence: Evidence;
  /** Items to judge one by one: those that are sent, or could be again. */
  readonly judged: ReplayItem[] = [];
  /** Of those, the ones whose ID is their own and can reach the endpoint. */
  readonly idBearers: ReplayItem[] = [];
  /** The next request, in order. Structure is judged here alone. */
  readonly sent: ReplayItem[] = [];
  /** Chains of item indexes, from a call through each of its outputs to -1. */
  readonly #nextOutput: Int32Array;

  constructor(replay: Replay, evidence: Evidence) {
    this.replay = replay;
    this.evidence = evidence;
    this.#nextOutput = new Int32Array(replay.items.length).fill(-1);
    for (const item of replay.items) {
      if (item.exposure === "sent") this.sent.push(item);
      if (item.answers) {
        this.#nextOutput[item.index] = this.#nextOutput[item.answers.index] ?? -1;
        this.#nextOutput[item.answers.index] = item.index;
      }
      if (item.isForeign || !isLive(item.exposure)) continue;
      this.judged.push(item);
      if (isLive(item.idExposure) && ownsId(item)) this.idBearers.push(item);
    }
  }

  callOf(output: ReplayItem): ReplayItem | undefined {
    return output.answers && this.replay.items[output.answers.index];
  }

  /** On every branch, sent or not: all of them must follow when the call is renamed. */
  outputsOf(call: ReplayItem): readonly ReplayItem[] {
    const outputs: ReplayItem[] = [];
    for (let at = this.#nextOutput[call.index] ?? -1; at !== -1; at = this.#nextOutput[at] ?? -1)
      outputs.unshift(this.replay.items[at] as ReplayItem);
    return outputs;
  }

  isAnswered(call: ReplayItem): boolean {
    return this.outputsOf(call).some((output) => output.exposure === "sent");
  }

  /** Undefined if the call or one of its outputs cannot take the new ID. */
  renameCall(call: ReplayItem, callId: string): Change[] | undefined {
    // An output that names the call by its item ID is not concerned.
    const outputs = this.outputsOf(call).filter((output) => output.callId === call.callId || output.callId !== call.id);
    const items = [call, ...outputs];
    return items.some(({ quirks }) => quirks.hasNoRoomForCallId) ? undefined : items.map((item) => ({ item, callId }));
  }
}
