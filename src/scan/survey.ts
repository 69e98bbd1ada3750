// The first half of every run: find, read and judge. Nothing is repaired until all is known, so the report is as found.

import fs from "node:fs";
import { attempt, causeOf } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import { buildReport, type Report } from "../model/report.ts";
import type { Purpose } from "../plan/findings.ts";
import { clearLitter } from "../storage/litter.ts";
import { finishClosing } from "../storage/sqlite/driver.ts";
import { type Discovery, discover } from "./discover.ts";
import { checkRuleOptions, type Policy, type ScanOptions, UsageError } from "./options.ts";
import { INTERRUPTED, Pacer } from "./pacer.ts";
import { changesAnything, planSession } from "./plan-session.ts";
import { readStore } from "./read-store.ts";
import { type Described, describeSession } from "./session-report.ts";

export interface Surveyed extends Described {
  host: Host;
  needsWriting: boolean;
}

export interface Survey extends Omit<Discovery, "candidates"> {
  sessions: Surveyed[];
  /** Before `refused` filters them. */
  sessionCount: number;
}

/** An exact ID wins over the longer IDs that begin with it. Copies of one session share an ID, and are all taken. */
export function chooseByPrefix<T>(found: T[], prefix: string | undefined, idOf: (each: T) => string): T[] {
  if (prefix === undefined) return found;
  const ids = [...new Set(found.map(idOf))];
  if (ids.length <= 1) return found;
  if (ids.includes(prefix)) return found.filter((each) => idOf(each) === prefix);
  throw new UsageError(
    `${ids.length} sessions have an ID that begins with '${prefix}', such as ${ids[0]} and ${ids[1]}; give more of it`,
  );
}

export async function survey(
  paths: readonly string[],
  options: ScanOptions,
  policy: Policy,
  purpose: Purpose,
): Promise<Survey> {
  checkRuleOptions(policy);
  if (options.session === "") throw new UsageError("the session ID is empty");
  const { candidates, ...found } = await discover(paths, options.ignore ?? []);
  const wants = (id: string): boolean => id.startsWith(options.session ?? "");
  const pacer = new Pacer(options);
  const all: Surveyed[] = [];
  let bytes = 0;

  for (const [done, { path, isNamed }] of candidates.entries()) {
    bytes += attempt(() => fs.statSync(path).size) ?? 0;
    if (!(await pacer.next({ phase: "scan", done, total: candidates.length, bytes }))) {
      return { ...found, failed: [...found.failed, { path, reason: INTERRUPTED }], sessions: [], sessionCount: 0 };
    }
    // If it cannot be cleared, taking the lock says why.
    if (purpose === "write") await clearLitter(path).catch(() => {});
    try {
      const store = readStore(path, wants, ({ host, session }, files): Surveyed => {
        const plan = planSession(session, policy);
        const described = describeSession(plan, { path, format: host.name, files }, policy, purpose);
        return { ...described, host, needsWriting: changesAnything(plan) };
      });
      for (const result of store.results) all.push(result);
      if (store.notASession) found[isNamed ? "failed" : "skipped"].push({ path, reason: store.notASession });
      for (const reason of store.skipped) found.skipped.push({ path, reason });
      for (const reason of store.failed) found.failed.push({ path, reason });
    } catch (error) {
      found.failed.push({ path, reason: causeOf(error) });
    }
  }

  await finishClosing();
  const chosen = chooseByPrefix(all, options.session, ({ report }) => report.id);
  // A check must never pass because nothing was read.
  if (chosen.length === 0 && (found.failed.length === 0 || options.session !== undefined)) {
    const reason =
      options.session === undefined ? "no session found" : `no session has an ID that begins with '${options.session}'`;
    found.failed.push({ path: paths.join(", ") || "the default stores", reason });
  }
  return {
    ...found,
    sessions: options.refused ? chosen.filter(({ report }) => report.refusal) : chosen,
    sessionCount: chosen.length,
  };
}

export function reportOf({ sessions, sessionCount, ...rest }: Survey): Report {
  return buildReport({ sessions: sessions.map(({ report }) => report), ...rest }, sessionCount);
}
