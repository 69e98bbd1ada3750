export { UsageError } from "./common/errors.ts";
export type { RuleName, Safety, Severity, StepName } from "./model/finding.ts";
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
export type { ListedSession, Listing, Revival, RevivalReport, SetAside } from "./model/revival.ts";
export type { LastTurn, OutsideCause } from "./model/turn.ts";
export type { RuleOptions } from "./plan/policy.ts";
export { probe, type SanitizeOptions, sanitizeInput, sanitizePayload } from "./sanitize/index.ts";
export { exportSession } from "./scan/export-session.ts";
export { list } from "./scan/list.ts";
export type {
  ExportOptions,
  ListOptions,
  Paths,
  Progress,
  RepairOptions,
  ReviveOptions,
  ScanOptions,
  UndoOptions,
} from "./scan/options.ts";
export { scan } from "./scan/scan.ts";
export { repair, strip } from "./write/repair.ts";
export { revive, SeveralSessionsError } from "./write/revive.ts";
export { undo } from "./write/undo.ts";
