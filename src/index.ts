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
export type { RuleName, Safety, Severity } from "./rules/rule.ts";
export { probe, type SanitizeOptions, sanitizeInput, sanitizePayload } from "./sanitize/index.ts";
export type { Paths, Progress, RepairOptions, RuleOptions, ScanOptions, UndoOptions } from "./scan/options.ts";
export { UsageError } from "./scan/options.ts";
export { scan } from "./scan/scan.ts";
export { repair, strip } from "./write/repair.ts";
export { undo } from "./write/undo.ts";
