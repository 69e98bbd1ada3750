import { causeOf } from "../common/errors.ts";
import type { ReplayItem } from "../model/item.ts";
import { typeLabel } from "../model/item-types.ts";
import type { PathReason, Position } from "../model/report.ts";
import { inputIndexes } from "../plan/findings.ts";
import type { ReplayPlan } from "../plan/plan.ts";
import type { RuleName } from "../rules/rule.ts";
import { discover } from "./discover.ts";
import { checkRuleOptions, type ScanOptions } from "./options.ts";
import { planSession } from "./plan-session.ts";
import { type Locate, locator } from "./positions.ts";
import { readStore } from "./read-store.ts";
import { chooseByPrefix } from "./survey.ts";

/** Structure only. It names no path either, so that it can be pasted into a bug report. */
export interface InspectedItem extends Omit<Position, "path"> {
  /** Null if it is stored but not sent. */
  index: number | null;
  type: string;
  idLength: number | null;
  idIsSent: boolean;
  callIdLength: number | null;
  inOtherFile: boolean;
  rules: RuleName[];
}

export interface Inspection {
  sessions: { id: string; format: string; replays: InspectedItem[][] }[];
  failed: PathReason[];
}

const lengthOf = (id: unknown): number | null => (typeof id === "string" ? id.length : null);

function inspectReplay({ replay, problems }: ReplayPlan, locate: Locate): InspectedItem[] {
  const indexes = inputIndexes(replay.items);
  const rules = new Map<ReplayItem, RuleName[]>();
  for (const { item, rule } of problems) rules.set(item, [...(rules.get(item) ?? []), rule]);
  return replay.items
    .filter(({ exposure }) => exposure !== "absent")
    .map((item) => {
      const { path, ...position } = locate(item.place, item.pointer);
      return {
        index: indexes[item.index] ?? null,
        type: typeLabel(item.type),
        idLength: lengthOf(item.id),
        idIsSent: item.exposure === "sent" && item.idExposure === "sent",
        callIdLength: lengthOf(item.callId),
        ...position,
        inOtherFile: path !== undefined,
        rules: rules.get(item) ?? [],
      };
    });
}

export async function inspect(given: string, options: Pick<ScanOptions, "target" | "session">): Promise<Inspection> {
  checkRuleOptions(options);
  const { candidates, failed } = await discover([given], []);
  const found = candidates.flatMap(({ path, isNamed }) => {
    try {
      const store = readStore(
        path,
        (id) => id.startsWith(options.session ?? ""),
        ({ host, session }, files) => {
          const locate = locator(path, files);
          const { replays } = planSession(session, { target: options.target });
          return { id: session.id, format: host.name, replays: replays.map((plan) => inspectReplay(plan, locate)) };
        },
      );
      const reasons = isNamed && store.notASession ? [store.notASession] : store.failed;
      failed.push(...reasons.map((reason) => ({ path, reason })));
      return store.results;
    } catch (error) {
      failed.push({ path, reason: causeOf(error) });
      return [];
    }
  });
  if (found.length === 0 && failed.length === 0) failed.push({ path: given, reason: "no session found" });
  return { sessions: chooseByPrefix(found, options.session, ({ id }) => id), failed };
}
