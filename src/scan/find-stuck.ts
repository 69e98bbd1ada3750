// Which session a person means by `revive` when they name none, or a path that holds several.
import { attempt } from "../common/errors.ts";
import { STRUCTURE } from "../hosts/read-mode.ts";
import type { ListedSession } from "../model/revival.ts";
import { glanceAt, listedOf } from "./glance.ts";
import { pastWrites } from "./history.ts";
import { isThisProject } from "./resume.ts";

/** A record that stops a host from loading may lie anywhere, so the likeliest sessions are read in full. */
const READ_IN_FULL = 3;

export const thisProjectFirst = (sessions: readonly ListedSession[]): ListedSession[] => [
  ...sessions.filter(({ project }) => isThisProject(project)),
  ...sessions.filter(({ project }) => !isThisProject(project)),
];

/** Takes sessions newest first. Gives the stuck ones: this project's first, and then the newest. */
export function stuckAmong(sessions: readonly ListedSession[], backupDir: string | undefined): ListedSession[] {
  const writes = attempt(() => pastWrites(backupDir)) ?? [];
  let readInFull = 0;
  let hasFound = false;
  return thisProjectFirst(sessions.filter(({ auxiliary }) => !auxiliary)).flatMap((session) => {
    const { path, id } = session;
    const needsReading = !hasFound && !session.stuck && readInFull++ < READ_IN_FULL;
    const [whole] = needsReading ? glanceAt({ path, isNamed: true, ids: [id] }, {}, STRUCTURE).results : [];
    const known = whole ? listedOf(whole, writes) : session;
    hasFound ||= known.stuck;
    return known.stuck ? [known] : [];
  });
}
