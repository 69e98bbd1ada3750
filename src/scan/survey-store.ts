import { causeOf } from "../common/errors.ts";
import type { ReadMode } from "../hosts/read-mode.ts";
import type { PathReason } from "../model/report.ts";
import type { Purpose } from "../plan/findings.ts";
import type { Policy } from "../plan/policy.ts";
import type { Candidate } from "./find/discover.ts";
import { changesAnything, modeFor, planSession } from "./plan-session.ts";
import { readStore, type StoreReading, type Wanted } from "./read/read-store.ts";
import { sharingMode } from "./read/sharing.ts";
import { type Standing, standingOf } from "./revival/standing.ts";
import { type Described, describeSession } from "./session-report.ts";

export interface Surveyed extends Described {
  standing: Standing;
  needsWriting: boolean;
}

export interface SurveyJob {
  wanted: Wanted;
  policy: Policy;
  purpose: Purpose;
  /** It is over many sessions, so history that they share need be judged only once. */
  sharesHistory?: boolean;
}

const sharingModes = new WeakMap<SurveyJob, ReadMode>();

/** The same for all the stores of a job that one thread reads. */
function modeOf(job: SurveyJob): ReadMode {
  if (job.sharesHistory && !sharingModes.has(job)) sharingModes.set(job, sharingMode(job.policy));
  return sharingModes.get(job) ?? modeFor(job.policy);
}

export interface StoreResults<T> {
  results: T[];
  skipped: PathReason[];
  failed: PathReason[];
}

/** Runs `read`, and sorts what it could not read into skipped and failed. It never throws. */
export function tryStore<T>({ path, isNamed }: Candidate, read: () => StoreReading<T>): StoreResults<T> {
  try {
    const { results, noSession, ...rest } = read();
    const [skipped, failed] = [rest.skipped, rest.failed].map((reasons) =>
      reasons.map((reason) => ({ path, reason })),
    ) as [PathReason[], PathReason[]];
    if (noSession) (isNamed && !noSession.isSuperseded ? failed : skipped).push({ path, reason: noSession.reason });
    return { results, skipped, failed };
  } catch (error) {
    return { results: [], skipped: [], failed: [{ path, reason: causeOf(error) }] };
  }
}

export function surveyStore(candidate: Candidate, job: SurveyJob): StoreResults<Surveyed> {
  const { wanted, policy, purpose } = job;
  const { path, ids } = candidate;
  return tryStore(candidate, () =>
    readStore(path, { ...wanted, ids }, modeOf(job), ({ host, session }, files): Surveyed => {
      const plan = planSession(session, policy);
      const standing = standingOf(session, plan.verdict, path);
      const described = describeSession(plan, { path, format: host.name, files, standing }, policy, purpose);
      return { ...described, standing, needsWriting: changesAnything(plan) };
    }),
  );
}
