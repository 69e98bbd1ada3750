import { elementsOf, fieldsOf } from "../../json/value.ts";
import type { Host } from "../host.ts";
import { idFromName, readItemLines } from "../raw/lines.ts";
import { isItemList, isResponsesOnly } from "../raw/recognise.ts";
import { isRunState, readRunState } from "./run-state.ts";
import { hasSdkMarks, sdkItem } from "./sdk-item.ts";
import { sessionReplay } from "./session-items.ts";

export const agentsSdk: Host = {
  name: "agents-sdk",
  lines: {
    holds: (records) => records.some(hasSdkMarks) && records.some(isResponsesOnly),
    read: (file) => readItemLines(file, sdkItem, sessionReplay) ?? { belongsTo: "responses" },
  },
  document: {
    holds: (value) => isRunState(value) || (isItemList(value) && value.some(hasSdkMarks)),
    read({ value, ref }, { mode }) {
      if (isRunState(value)) return readRunState(value, ref, mode);
      const items = elementsOf(value).map((each, index) => sdkItem(fieldsOf(each), ref, `/${index}`, mode));
      return { id: idFromName(ref.path), replays: [sessionReplay(items)] };
    },
  },
};
