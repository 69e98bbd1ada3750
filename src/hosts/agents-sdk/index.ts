import type { Host } from "../host.ts";
import { idFromName, readItemLines } from "../raw/lines.ts";
import { isItemList } from "../raw/recognise.ts";
import { isRunState, readRunState } from "./run-state.ts";
import { hasSdkMarks, sdkItem } from "./sdk-item.ts";
import { sessionReplay } from "./session-items.ts";

export const agentsSdk: Host = {
  name: "agents-sdk",
  readLines(file) {
    let isMarked = false;
    return readItemLines(
      file,
      (value, record, pointer) => {
        isMarked ||= hasSdkMarks(value);
        return sdkItem(value, record, pointer);
      },
      (items) => (isMarked ? sessionReplay(items) : undefined),
    );
  },
  readDocument({ value, ref }) {
    if (isRunState(value)) return readRunState(value, ref);
    if (!isItemList(value) || !value.some(hasSdkMarks)) return undefined;
    const items = value.map((each, index) => sdkItem(each, ref, `/${index}`));
    return { id: idFromName(ref.path), replays: [sessionReplay(items)] };
  },
};
