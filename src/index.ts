export { UsageError } from "./common/errors.ts";
export type { RuleName, Safety, Severity } from "./model/finding.ts";
export type { Target } from "./model/item.ts";
export type { Metrics } from "./model/metrics.ts";
export type {
  Edit,
  Finding,
  PathReason,
  Position,
  RefusalReport,
  Report,
  SessionReport,
  Totals,
} from "./model/report.ts";
export type { RuleOptions } from "./plan/policy.ts";
export { probe, type SanitizeOptions, sanitizeInput, sanitizePayload } from "./sanitize/index.ts";
export type { Paths, Progress, RepairOptions, ScanOptions, UndoOptions } from "./scan/options.ts";
export { scan } from "./scan/scan.ts";
export { repair, strip } from "./write/repair.ts";
export { undo } from "./write/undo.ts";
