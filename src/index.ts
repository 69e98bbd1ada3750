export type { Paths, Progress, RepairOptions, RuleOptions, ScanOptions, UndoOptions } from "./engine/options.ts";
export { UsageError } from "./engine/options.ts";
export { repair, strip } from "./engine/repair.ts";
export type {
  Edit,
  Finding,
  PathReason,
  Position,
  RefusalReport,
  Report,
  SessionReport,
  Totals,
} from "./engine/result.ts";
export { probe, type SanitizeOptions, sanitizeInput, sanitizePayload } from "./engine/sanitize.ts";
export { scan } from "./engine/scan.ts";
export { undo } from "./engine/undo.ts";
export type { Target } from "./replay/item.ts";
export type { Metrics } from "./replay/metrics.ts";
export type { RuleName, Safety, Severity } from "./rules/rule.ts";
