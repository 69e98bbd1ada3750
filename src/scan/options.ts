import type { Target } from "../model/item.ts";
import { ruleNamed } from "../rules/index.ts";
import type { RuleName } from "../rules/rule.ts";

/** The request itself is wrong, so nothing was written. */
export class UsageError extends Error {}

export type Paths = string | readonly string[];

export interface RuleOptions {
  /** The endpoint that will get the replay. By default each item is judged by the provider stored with it. */
  target?: Target | undefined;
  skipRules?: readonly RuleName[] | undefined;
}

export interface Progress {
  phase: "scan" | "repair";
  done: number;
  total: number;
  /** In a scan: the size of the stores that are done, and of the one that comes next. */
  bytes: number;
}

export interface ScanOptions extends RuleOptions {
  /** Globs of files and folders to pass by. */
  ignore?: readonly string[] | undefined;
  /** Only the session with this ID, or with the only ID that begins so. */
  session?: string | undefined;
  /** Only sessions whose last turn recorded a refusal that is not stale. */
  refused?: boolean | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Stops between two stores. The report then lists the run as failed. */
  signal?: AbortSignal | undefined;
}

export interface RepairOptions extends ScanOptions {
  dryRun?: boolean | undefined;
  /** Also make the repairs that remove or invent visible content. */
  unsafeFixes?: boolean | undefined;
  /** Allows a repair of every default store, with no path, `session` or `refused`. */
  all?: boolean | undefined;
  /** Default: true. */
  backup?: boolean | undefined;
  backupDir?: string | undefined;
}

export type UndoOptions = Pick<RepairOptions, "dryRun" | "backupDir" | "signal">;

/** What to judge, and which repairs to plan. */
export interface Policy extends RuleOptions {
  unsafeFixes?: boolean | undefined;
  strips?: boolean;
  /** The problems are in the report already, so the plan need not hold them a second time. */
  isReported?: boolean;
}

export function checkRuleOptions({ target, skipRules = [] }: RuleOptions): void {
  if (target !== undefined && target !== "copilot" && target !== "openai")
    throw new UsageError(`unknown target '${target}'; use copilot or openai`);
  const unknown = skipRules.find((name) => !ruleNamed(name));
  if (unknown !== undefined) throw new UsageError(`unknown rule '${unknown}'; explain lists the rules`);
}
