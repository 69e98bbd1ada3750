import fs from "node:fs";
import { compress, decompress, init } from "@bokuweb/zstd-wasm";
import { beforeAll, expect, test } from "vitest";
import { readAll } from "../../src/storage/source.ts";
import { decompressed } from "../../src/storage/zstd.ts";
import { editFiles } from "../support/edits.js";
import { workspace } from "../support/workspace.js";

beforeAll(init);

/** `printf '1\n2\n' | zstd --check` */
const CHECKED = Buffer.from("28b52ffd0458210000310a320a9147a739", "hex");
const skippable = (size, kind = 0x50) =>
  Buffer.concat([
    Buffer.from([kind, 0x2a, 0x4d, 0x18]),
    Buffer.from(Uint32Array.of(size).buffer),
    Buffer.alloc(size, 7),
  ]);
const unpacked = (...frames) =>
  readAll(
    decompressed(() => [Buffer.concat(frames)]),
    "",
  ).toString();

test("skippable frames of any size are passed over, wherever they lie", () => {
  for (const size of [0, 1, 4, ...Array.from({ length: 40 }, (_, index) => 475 + index), 2000])
    expect(
      unpacked(skippable(size), skippable(3, 0x5f), CHECKED, skippable(size), CHECKED, skippable(size)),
      `${size}`,
    ).toBe("1\n2\n1\n2\n");
});

test("the window of the first frame with data is held to the limit", () => {
  const wide = Buffer.from(CHECKED).fill(0xa0, 5, 6);
  expect(() => unpacked(skippable(9), wide)).toThrow("32 MiB");
});

test.each([
  ["a checksum", () => CHECKED, true],
  ["a skippable frame and a checksum", () => Buffer.concat([skippable(300_000), CHECKED]), true],
  ["no checksum", () => Buffer.from(compress(Buffer.from("1\n2\n"))), false],
])("a file with %s is packed again in the same way, and undone", async (_, pack, hasChecksum) => {
  const space = workspace();
  const path = space.write("a.jsonl.zst", pack());
  await editFiles(space, path, () => [{ op: "appendLines", path, values: [3] }]);
  const packed = fs.readFileSync(path);
  // This decoder verifies a checksum.
  expect(Buffer.from(decompress(packed)).toString()).toBe("1\n2\n3\n");
  expect((packed[4] & 4) !== 0).toBe(hasChecksum);
  await space.undo();
  expect(fs.readFileSync(path).equals(pack())).toBe(true);
});
