import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { item, longId, pi } from "../support/sessions.js";
import { findingsOf, hash16, idleProcess, readJsonl, workspace } from "../support/workspace.js";

const TITLE = { type: "title", v: 1, title: "", updatedAt: "", pad: " " };
const payload = (items, extra) => ({ providerPayload: { type: "openaiResponsesHistory", dt: true, items, ...extra } });

test("the payload is repaired along with the blocks, and the title line is kept", async () => {
  const space = workspace();
  const [path] = space.copy("recordings/oh-my-pi-18.2.3/proxy-long-call-id");
  const title = fs.readFileSync(path).subarray(0, 256);
  await space.fix();
  expect(fs.readFileSync(path).subarray(0, 256)).toEqual(title);
  const { content, providerPayload } = readJsonl(path).find(({ message }) => message?.providerPayload).message;
  expect(providerPayload.items.map(({ call_id, id }) => `${call_id}|${id}`)).toEqual(
    content.slice(1).map(({ id }) => id),
  );
});

test("a payload alone marks the fork, and one without an ID is no fault", async () => {
  const space = workspace();
  space.write(
    "a.jsonl",
    pi.session([
      pi.user(),
      pi.assistant([pi.text("msg_1")], payload([item.reasoning(undefined), item.message("msg_1")])),
    ]),
  );
  expect((await space.scan()).sessions).toMatchObject([{ format: "oh-my-pi", status: "healthy" }]);
});

test("with a title line, only what that version sends is an error", async () => {
  const space = workspace();
  const redacted = (provider) =>
    pi.assistant([pi.text()], {
      provider,
      ...payload([item.reasoning(`rs_${provider}`, { encrypted_content: "a…b" })]),
    });
  const steps = [
    pi.assistant([pi.thinking(longId()), pi.text(longId(2))]),
    pi.user(),
    redacted("my-proxy"),
    pi.user(),
    redacted("github-copilot"),
  ];
  space.write("a.jsonl", [TITLE, ...pi.session(steps)]);
  expect(findingsOf(await space.fix())).toEqual([
    "error unsafe-reasoning-id 3",
    "warning overlong-item-id 3",
    "warning damaged-reasoning 5",
    "warning damaged-reasoning 7",
  ]);
});

test("a remote compaction's history is repaired, and its compaction item kept", async () => {
  const space = workspace();
  const callId = "c".repeat(70);
  const compactionItem = { type: "compaction", encrypted_content: "gAAAAAsealed" };
  const remote = {
    provider: "github-copilot",
    compactionItem,
    replacementHistory: [item.call(callId), item.output(callId), compactionItem],
  };
  const path = space.write(
    "a.jsonl",
    pi.session([pi.assistant([pi.text()]), { type: "compaction", preserveData: { openaiRemoteCompaction: remote } }]),
  );
  expect(findingsOf(await space.fix())).toEqual(["error invalid-call-id 3"]);
  const renamed = `call_${hash16(callId)}`;
  expect(readJsonl(path)[2].preserveData.openaiRemoteCompaction.replacementHistory).toEqual([
    item.call(renamed),
    item.output(renamed),
    compactionItem,
  ]);
});

test("a payload that repeats the whole history holds no duplicates", async () => {
  const space = workspace();
  const history = [item.message("msg_1"), item.user(), item.message("msg_2")];
  space.write(
    "a.jsonl",
    pi.session([
      pi.assistant([pi.text("msg_1")]),
      pi.user(),
      pi.assistant([pi.text("msg_2")], payload(history, { dt: undefined })),
    ]),
  );
  expect(findingsOf(await space.scan())).toEqual([]);
});

test("its write lock stops a repair", async () => {
  const space = workspace();
  const [path] = space.copy("recordings/oh-my-pi-18.2.3/long-call-id");
  const { pid } = await idleProcess();
  fs.writeFileSync(join(dirname(path), `.${basename(path)}.lock`), `${pid}:1798186393865`);
  expect((await space.fix()).failed[0].reason).toContain(`process ${pid}`);
});

test("a second output in a remote compaction, which the host drops, is kept", async () => {
  const space = workspace();
  const remote = {
    provider: "github-copilot",
    replacementHistory: [item.call("a"), item.output("a"), item.output("a")],
  };
  space.write(
    "a.jsonl",
    pi.session([pi.assistant([pi.text()]), { type: "compaction", preserveData: { openaiRemoteCompaction: remote } }]),
  );
  expect(findingsOf(await space.scan())).toEqual([]);
});
