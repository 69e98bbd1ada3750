import { isObject } from "../../json/value.ts";
import type { Host } from "../host.ts";
import { STRUCTURE } from "../read-mode.ts";
import { containedReplay } from "./containers.ts";
import { listItem, listItems, listReplay } from "./item-list.ts";
import { idFromName, readItemLines, readRequestLog } from "./lines.ts";
import { isItemList, isResponsesOnly } from "./recognise.ts";

const NOT_ITEMS = { reason: "valid JSON, but no session of a known format" };
const NOWHERE = { path: "", start: 0, end: 0, eolLength: 0 };
const holdsItems = (value: unknown): boolean =>
  isObject(value) && containedReplay(value, NOWHERE, STRUCTURE) !== undefined;

export const responses: Host = {
  name: "responses",
  lines: {
    holds: (records) => records.some((record) => isResponsesOnly(record) || holdsItems(record)),
    read: (file) => readItemLines(file, listItem, (items) => listReplay(items)) ?? readRequestLog(file) ?? NOT_ITEMS,
  },
  document: {
    holds: (value) => isItemList(value) || holdsItems(value),
    read({ value, ref }, { mode }) {
      const replay = isItemList(value)
        ? listReplay(listItems(value, ref, "", mode))
        : isObject(value) && containedReplay(value, ref, mode);
      return replay ? { id: idFromName(ref.path), replays: [replay] } : NOT_ITEMS;
    },
  },
};
