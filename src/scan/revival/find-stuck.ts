// Which session a person means by `revive` when they name none, or a path that holds several.
import fs from "node:fs";
import { attempt } from "../../common/errors.ts";
import { MIB } from "../../common/limits.ts";
import { STRUCTURE } from "../../hosts/read-mode.ts";
import type { ListedSession } from "../../model/revival.ts";
import { glanceAt, listedOf } from "../glance.ts";
import { isThisProject } from "../resume.ts";
import { pastWrites } from "./past-writes.ts";

/** A record that stops a host from loading may lie anywhere, so the likeliest sessions are read in full. */
const ALWAYS_READ = 3;
/** Further ones are read until this is used up. Each costs its share of its file, and something for being opened. */
const BUDGET = 8 * MIB;
const OPENING_COST = 32_768;

/** Says of each session in turn whether to read it in full. */
function allowance(sessions: readonly ListedSession[]): (session: ListedSession) => boolean {
  const sharers = new Map<string, number>();
  for (const { path } of sessions) sharers.set(path, (sharers.get(path) ?? 0) + 1);
  let asked = 0;
  let spent = 0;
  return ({ path }) => {
    asked += 1;
    if (asked <= ALWAYS_READ) return true;
    if (spent <= BUDGET)
      spent += OPENING_COST + (attempt(() => fs.statSync(path).size) ?? 0) / (sharers.get(path) ?? 1);
    return spent <= BUDGET;
  };
}

export const thisProjectFirst = (sessions: readonly ListedSession[]): ListedSession[] => [
  ...sessions.filter(({ project }) => isThisProject(project)),
  ...sessions.filter(({ project }) => !isThisProject(project)),
];

/** Takes sessions newest first. Gives the stuck ones: this project's first, and then the newest. */
export function stuckAmong(sessions: readonly ListedSession[], backupDir: string | undefined): ListedSession[] {
  const writes = attempt(() => pastWrites(backupDir)) ?? [];
  const mayRead = allowance(sessions);
  let hasFound = false;
  return thisProjectFirst(sessions.filter(({ auxiliary }) => !auxiliary)).flatMap((session) => {
    const { path, id } = session;
    const needsReading = !hasFound && !session.stuck && mayRead(session);
    const [whole] = needsReading ? glanceAt({ path, isNamed: true, ids: [id] }, {}, STRUCTURE).results : [];
    const known = whole ? listedOf(whole, writes) : session;
    hasFound ||= known.stuck;
    return known.stuck ? [known] : [];
  });
}
