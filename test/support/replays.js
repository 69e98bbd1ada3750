// Replays made by hand, for the rules and the planner alone: no host and no file.
import { createItem, numbered } from "../../src/model/item.ts";
import { describeReplay } from "../../src/plan/findings.ts";
import { planReplay } from "../../src/plan/plan.ts";
import { judgeLastTurn } from "../../src/protocols/last-turn.ts";
import { numberResponses, pairCalls } from "../../src/protocols/pairing.ts";

const made = (kind, fields) => ({ kind, idEdit: kind === "reasoning" ? "none" : "either", ...fields });

export const prompt = (fields) => made("prompt", fields);
export const text = (id, fields) => made("text", { id, ...fields });
export const reasoning = (id, fields) => made("reasoning", { id, ciphertext: "intact", ...fields });
export const call = (callId, fields) => made("call", { callId, ...fields });
export const output = (callId, fields) => made("output", { callId, ...fields });
export const image = (fields) => ({
  facts: {
    parts: [
      {
        kind: "image",
        pointer: "/0",
        size: 100,
        mediaType: "image/png",
        actualType: "image/png",
        longestSide: 10,
        ...fields,
      },
    ],
  },
});

/** With `ending`, each response is a turn that was answered, and the last turn is that error, or none for "accepted". */
export function replayOf(protocol, steps, { ending, endpoint = "copilot", ...traits } = {}) {
  const items = numbered(
    steps.map((fields, at) =>
      createItem({ protocol, endpoint, place: { path: "", line: at + 1 }, pointer: "", ...fields }),
    ),
  );
  numberResponses(items);
  pairCalls(items);
  const turn = (inputEnd, outcome, error) => ({
    outcome,
    error,
    protocol,
    provider: "one",
    inputEnd,
    place: {},
    stamp: "",
  });
  const answers = items.filter((item, at) => item.isModelOutput && !items[at - 1]?.isModelOutput);
  const turns = answers.map(({ index }) => turn(index, "answered"));
  if (ending !== "accepted") turns.push(turn(items.length, "error", { text: ending }));
  const changes = ["drop", "set-id", "add-output", "move", "replace-content", "cut-back"];
  return { items, protocol, changes, followerIds: "remove", orphanRepair: "remove", turns: ending && turns, ...traits };
}

export const planOf = (replay, policy = {}) => planReplay(replay, policy, judgeLastTurn(replay.turns).refusal);

/** Each finding as a line: its severity, rule, item and safety, then what its repair does. */
export function verdictsOn(replay, policy) {
  const { findings } = describeReplay(planOf(replay, { unsafeFixes: true, ...policy }), () => ({}), "dry-run");
  return findings.map(({ severity, rule, inputIndex, fix, edits = [] }) =>
    [
      `${severity} ${rule} ${inputIndex} ${fix}`,
      ...edits.map(({ action }) => action.replace(/_[0-9a-f]{16}$/, "_H")),
    ].join("; "),
  );
}
