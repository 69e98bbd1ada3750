import type { Host } from "../host.ts";
import { rawReaders } from "../raw/index.ts";
import { isRunState, readRunState } from "./run-state.ts";

const sessionItems = rawReaders("camel-case");

export const agentsSdk: Host = {
  ...sessionItems,
  document: {
    holds: (value, path) => isRunState(value) || sessionItems.document.holds(value, path),
    read: (document, file) =>
      isRunState(document.value)
        ? readRunState(document.value, document.ref, file.mode)
        : sessionItems.document.read(document, file),
  },
};
