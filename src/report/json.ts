import type { Reporter } from "./context.ts";
import { toJson } from "./escape.ts";

export const jsonReport: Reporter = (report) => toJson(report);
