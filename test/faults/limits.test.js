// Each runs under a cap on the heap, and is killed if it hangs.
import fs from "node:fs";
import { expect, test } from "vitest";
import { codex, copilot, item, longId, pi } from "../support/sessions.js";
import { toJsonl, workspace } from "../support/workspace.js";

const MIB = 1024 * 1024;

function capped(space, ...flags) {
  const { status, stdout } = space.cli(["scan", "store", "--format", "json", ...flags], {
    node: ["--max-old-space-size=200"],
    timeout: 60_000,
  });
  return { status, ...JSON.parse(stdout) };
}

/** A zstd frame of `prefix`, then `blocks` times 128 KiB of one byte, at four bytes a block. */
function bomb(prefix, byte, blocks, windowByte = 0x38) {
  const header = (size, type, isLast) =>
    Buffer.from(Uint32Array.of((size << 3) | (type << 1) | Number(isLast)).buffer, 0, 3);
  const run = Buffer.concat([header(128 * 1024, 1, false), Buffer.from(byte)]);
  return Buffer.concat([
    Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, windowByte]),
    header(prefix.length, 0, false),
    Buffer.from(prefix),
    ...Array(blocks).fill(run),
    header(0, 0, true),
  ]);
}

test.each([
  ["line", "a.jsonl", toJsonl(pi.healthy())],
  ["document", "a.json", "[\n1,\n"],
])("a 300 MiB %s is refused by the name of the limit", (_, name, start) => {
  const space = workspace();
  fs.truncateSync(space.write(name, start), 300 * MIB);
  expect(capped(space, "--fix")).toMatchObject({
    status: 2,
    failed: [{ reason: expect.stringContaining("limit of 256 MiB") }],
  });
});

test.each([
  ["one endless line", "a", 0x38, "256 MiB"],
  ["endless blank lines", "\n", 0x38, "one line for each compressed byte"],
  ["a window of 1 GiB", "a", 0xa0, "32 MiB"],
])("a zstd bomb of %s is refused", (_, byte, windowByte, limit) => {
  const space = workspace();
  space.write(`${codex.name()}.zst`, bomb(toJsonl(codex.rollout([])), byte, 800_000, windowByte));
  expect(capped(space)).toMatchObject({ status: 2, failed: [{ reason: expect.stringContaining(limit) }] });
});

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);

test.each([
  [
    "pi",
    "a.jsonl",
    toJsonl([
      ...pi.broken().with(2, { deep: "DEEP", ...pi.broken()[2] }),
      { type: "unknown", id: "x", parentId: "e3", deep: "DEEP" },
    ]),
  ],
  ["raw items", "a.json", JSON.stringify([item.reasoning(longId()), { deep: "DEEP", ...item.message("DEEP") }])],
  [
    "Copilot CLI",
    "a.jsonl",
    toJsonl(
      copilot.events([
        copilot.user("hello", { deep: "DEEP" }),
        copilot.message([{ toolCallId: longId(), arguments: { deep: "DEEP" } }]),
      ]),
    ),
  ],
  [
    "a RunState",
    "a.json",
    JSON.stringify({
      $schemaVersion: "1.22",
      originalInput: [item.message(longId())],
      generatedItems: [],
      deep: "DEEP",
    }),
  ],
])("200,000 levels of nesting in %s are repaired around", (_, name, text) => {
  const space = workspace();
  space.write(name, text.replaceAll('"DEEP"', nested(200_000)));
  expect(capped(space, "--fix")).toMatchObject({ status: 0, sessions: [{ status: "repaired" }] });
});

test("nesting that would exhaust memory is refused, and so is a file of garbage lines", () => {
  const space = workspace();
  space.write("a.json", nested(20_000_000));
  space.write("b.jsonl", toJsonl(pi.healthy()) + "{x}\n".repeat(1_000_000));
  expect(capped(space).failed.map(({ reason }) => /limit of \d+/.exec(reason)[0])).toEqual([
    "limit of 500000",
    "limit of 10000",
  ]);
});
