import fs from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { objections, piRequest } from "./support/endpoint.js";
import { item, longId, pi } from "./support/sessions.js";
import { readJsonl, toJsonl, workspace } from "./support/workspace.js";

const RUNS = { seed: 20261225, numRuns: Number(process.env.PROPERTY_RUNS ?? 120) };

const rarely = (...faults) =>
  fc.oneof({ weight: 3, arbitrary: fc.constant("sound") }, { weight: 2, arbitrary: fc.constantFrom(...faults) });
const idFault = rarely("long", "same-long", "bound", "repeated", "empty");
const call = fc.record({ id: idFault, callId: rarely("long", "empty"), output: rarely("missing") });
const turn = fc.record({
  reasoning: fc.array(rarely("long", "repeated", "empty", "number", "missing", "redacted"), { maxLength: 2 }),
  text: fc.option(idFault),
  calls: fc.array(call, { maxLength: 3 }),
  orphan: rarely("orphan"),
  line: rarely("nuls", "glued", "torn"),
});
const history = fc.array(turn, { minLength: 1, maxLength: 5 });

function idFor(fault, prefix, key) {
  const ids = {
    long: longId(key),
    "same-long": longId(),
    bound: longId(key).slice(0, 40),
    repeated: `${prefix}_again`,
    empty: "",
    number: 7,
    missing: undefined,
  };
  return fault in ids ? ids[fault] : `${prefix}_${key}`;
}

/** Each turn's records, in the shapes of one host. Long call IDs differ only at their end. */
function build(turns, shapes) {
  const built = turns.map(({ reasoning, text, calls, orphan }, t) => {
    const ids = calls.map(({ id, callId }, c) => ({
      id: idFor(id, "fc", `${t}c${c}`),
      callId: { long: `${"c".repeat(80)}${t}_${c}`, empty: "", sound: `call_${t}_${c}` }[callId],
    }));
    const response = [
      ...reasoning.map((fault, r) =>
        shapes.reasoning(idFor(fault, "rs", `${t}r${r}`), fault === "redacted" ? { encrypted_content: "gAA…xyz" } : {}),
      ),
      ...(text ? [shapes.text(idFor(text, "msg", `${t}m`), `said ${t} größe`)] : []),
      ...ids.map((each, c) => shapes.call(each, `${t}_${c}`)),
    ];
    const outputs = ids.flatMap((each, c) =>
      calls[c].output === "missing" ? [] : [shapes.output(each, `result ${t}_${c}`)],
    );
    const orphans = orphan === "orphan" ? [shapes.output({ callId: `call_lost${t}`, id: "fc_lost" }, "lost")] : [];
    return [shapes.user(`asked ${t}`), ...shapes.response(response), ...outputs, ...orphans];
  });
  return shapes.file([...built.flat(), shapes.user("asked last")]);
}

const HOSTS = {
  raw: {
    user: item.user,
    reasoning: item.reasoning,
    text: item.message,
    call: ({ callId, id }, key) => ({ ...item.call(callId, id), arguments: key }),
    output: ({ callId }, text) => item.output(callId, text),
    response: (items) => items,
    file: (items) => items,
    request: (items) => items,
  },
  pi: {
    user: pi.user,
    reasoning: pi.thinking,
    text: (id, text) => ({ type: "text", text, textSignature: JSON.stringify({ v: 1, id }) }),
    call: ({ callId, id }, key) => ({ ...pi.call(`${callId}|${id}`), arguments: key }),
    output: ({ callId, id }, text) => pi.result(`${callId}|${id}`, text),
    response: (blocks) => [pi.assistant(blocks)],
    file: pi.session,
    request: piRequest,
  },
};

function withDamagedLines(records, turns) {
  const endings = { sound: "\n", nuls: "\0\0\0\n", glued: "", torn: '\n{"type":"message","id":"cut of\n' };
  return records
    .map((record, index) => JSON.stringify(record) + endings[(index > 0 && turns[index - 1]?.line) || "sound"])
    .join("");
}

const textsIn = (text) => text.match(/"(asked|said) [^"]*"/g);

describe.each(Object.entries(HOSTS))("%s histories with random faults", (_, shapes) => {
  test("are accepted after --fix --unsafe-fixes, keep their text, and come back with undo", async () => {
    const space = workspace();
    const property = fc.asyncProperty(history, async (turns) => {
      const original = withDamagedLines(build(turns, shapes), turns);
      const path = space.write("session.jsonl", original);
      const report = await space.fix({ unsafeFixes: true });
      expect(report.failed).toEqual([]);
      expect(report.totals.fixed).toBe(report.totals.errors + report.totals.warnings);
      expect(objections(shapes.request(readJsonl(path)))).toEqual([]);
      expect(textsIn(fs.readFileSync(path, "utf8"))).toEqual(textsIn(original));
      expect((await space.fix({ unsafeFixes: true })).run).toBeUndefined();
      if (report.run) await space.undo(report.run);
      expect(fs.readFileSync(path, "utf8")).toBe(original);
    });
    await fc.assert(property, RUNS);
  });

  test("keep each call with its own output, and distinct from the others", async () => {
    const space = workspace();
    const answered = history.map((turns) =>
      turns.map((each) => ({ ...each, calls: each.calls.map((one) => ({ ...one, output: "sound" })) })),
    );
    const property = fc.asyncProperty(answered, async (turns) => {
      const path = space.write("session.jsonl", build(turns, shapes));
      expect((await space.fix({ backup: false })).failed).toEqual([]);
      const parts = readJsonl(path).flatMap((record) =>
        record.message ? [record.message, ...record.message.content] : [record],
      );
      const calls = parts.filter((part) => typeof part.arguments === "string");
      const idOf = (part) => part.call_id ?? part.toolCallId ?? part.id;
      expect(calls).toHaveLength(turns.flatMap((each) => each.calls).length);
      expect(new Set(calls.map((each) => idOf(each).split("|")[0])).size).toBe(calls.length);
      for (const each of calls) {
        const output = parts.find((part) => (part.output ?? part.content?.[0]?.text) === `result ${each.arguments}`);
        expect(idOf(output)).toBe(idOf(each));
      }
    });
    await fc.assert(property, RUNS);
  });
});

test("a repair changes no byte but those of IDs and signatures", async () => {
  const space = workspace();
  const masked = (text) =>
    text
      .replace(/,"thinkingSignature":"(\\.|[^"\\])*"/g, "")
      .replace(/"(textSignature|toolCallId|toolCall","id)":"(\\.|[^"\\])*"/g, "$1");
  const oddities = fc.constantFrom(
    '"n" :\t1.50e+2 ,',
    '"big":12345678901234567890,',
    '"s":"\\u00e9\\/\xff\xfe",',
    '"k":1,"k":2,',
  );
  const property = fc.asyncProperty(
    history,
    oddities,
    fc.constantFrom("\n", "\r\n", "\n\n"),
    async (turns, oddity, eol) => {
      const records = build(
        turns.map((each) => ({ ...each, orphan: "sound", text: each.text || "sound" })),
        HOSTS.pi,
      );
      const original = Buffer.from(toJsonl(records))
        .toString("latin1")
        .replaceAll('"timestamp"', `${oddity}"timestamp"`)
        .replaceAll("\n", eol);
      const path = space.write("session.jsonl", Buffer.from(original, "latin1"));
      expect((await space.fix({ backup: false })).failed).toEqual([]);
      expect(masked(fs.readFileSync(path, "latin1"))).toBe(masked(original));
    },
  );
  await fc.assert(property, RUNS);
});
