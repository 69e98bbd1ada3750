import { isObject } from "../../json/value.ts";
import type { Host } from "../host.ts";
import { containedReplay } from "./containers.ts";
import { listItem, listItems, listReplay } from "./item-list.ts";
import { idFromName, readItemLines, readRequestLog } from "./lines.ts";
import { isItemList } from "./recognise.ts";

export const responses: Host = {
  name: "responses",
  readLines: (file) => readItemLines(file, listItem, (items) => listReplay(items)) ?? readRequestLog(file),
  readDocument({ value, ref }) {
    const replay = isItemList(value)
      ? listReplay(listItems(value, ref, ""))
      : isObject(value) && containedReplay(value, ref);
    return replay ? { id: idFromName(ref.path), replays: [replay] } : undefined;
  },
};
