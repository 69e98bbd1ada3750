// Grows a recorded session into a long one: its two turns over and over, with new IDs, later times and longer output.
import { code, randomBelow } from "./text.js";

const SHORT_ID_OR_UUID = /(?<![0-9a-f])[0-9a-f]{8}(?=-[0-9a-f]{4}-|")/;
const PREFIXED_ID = /(?<=\b(?:call|fc|rs|msg|prt|ses|resp)_)[0-9A-Za-z]{20,}/;
const BASE64_ID = /(?<=["|])[0-9A-Za-z+/]{8}(?=[0-9A-Za-z+/]{300})/;
const TIME = /\b1\d{12}\b/;
const CHANGING = new RegExp(
  `(${[SHORT_ID_OR_UUID, PREFIXED_ID, BASE64_ID, TIME].map((each) => each.source).join("|")})`,
);

const splitTexts = new Map();
let serial = 0;

/** Rewrites recorded text for one round. IDs differ from those of any other round, but keep their length and order. */
function newRenamer() {
  serial += 1;
  const [tag, delay] = [serial.toString(16).padStart(5, "0"), serial * 100_000];
  const changed = (piece) => (TIME.test(piece) ? Number(piece) + delay : tag + piece.slice(0, -tag.length));
  return (text) => {
    if (!splitTexts.has(text)) splitTexts.set(text, text.split(CHANGING));
    return splitTexts
      .get(text)
      .map((piece, index) => (index % 2 === 0 ? piece : changed(piece)))
      .join("");
  };
}

/** A new session's ID, and a renamer for each of its rounds. */
export function newSession(recordedId, roundCount) {
  const renamers = Array.from({ length: roundCount }, newRenamer);
  const id = renamers[0](recordedId);
  const rounds = renamers.map((rename) => {
    const idOfRound = rename(recordedId);
    return (text) => rename(text).replaceAll(idOfRound, id);
  });
  return { id, rounds };
}

/** Each recorded tool read a file that holds one short line. This makes it about 4 kB of code. */
export const withLongOutput = (json) =>
  json.replaceAll(/hello|first line of the notes/g, () => JSON.stringify(code(1 + randomBelow(190))).slice(1, -1));

/** The records of all rounds as one log: `head` once, then `body` for each round, numbered and linked afresh. */
export function logOf(head, body, rounds) {
  let previous = null;
  return [...head.map(rounds[0]), ...rounds.flatMap((rename) => body.map(rename))].map((json, index) => {
    const record = JSON.parse(json);
    if ("ordinal" in record) record.ordinal = index;
    if ("parentId" in record) [record.parentId, previous] = [previous, record.id];
    return withLongOutput(JSON.stringify(record));
  });
}
