// The entry `copilot-replay-repair/sanitize`. Nothing that it loads may use a module or a global of Node's.
export { UsageError } from "../common/errors.ts";
export type { RuleName } from "../model/finding.ts";
export type { Target } from "../model/item.ts";
export type { Metrics } from "../model/metrics.ts";
export type { Finding } from "../model/report.ts";
export { type FetchOptions, type RequestRepair, repairingFetch } from "./repairing-fetch.ts";
export {
  probe,
  type RequestOptions,
  type SanitizeOptions,
  sanitizeInput,
  sanitizePayload,
  sanitizeRequest,
} from "./sanitize.ts";
