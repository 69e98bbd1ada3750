// Builders and a model of the loader, for the hosts that share pi's entry format.
import { expect } from "vitest";
import { revive } from "../../src/index.ts";
import { pi } from "./sessions.js";
import { findingsOf, readJsonl, workspace } from "./workspace.js";

export const FILE_NAME = "2026-05-17T06-40-00-000Z_11111111-1111-4111-8111-111111111111.jsonl";
export const MESSAGES = { api: "anthropic-messages", model: "claude-sonnet-4-5" };
export const CHAT = { api: "openai-completions", model: "gpt-4.1" };
export const TITLE = { type: "title", v: 1, title: "", updatedAt: "2026-05-17T06:40:00.000Z", pad: " " };

export const answer = (text, route) => pi.assistant([pi.text(undefined, text)], route);
export const calling = (ids, route) => pi.assistant(ids.map(pi.call), { stopReason: "toolUse", ...route });

/** The start of a PNG, which is all that is looked at. */
export function png(width, padding = 0) {
  const bytes = Buffer.concat([Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"), Buffer.alloc(17 + padding)]);
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(1, 20);
  return bytes;
}

export const image = (data, mimeType = "image/png") => ({ type: "image", data: data.toString("base64"), mimeType });

/** The entries from the root to the file's last, as a host follows them. */
export function activeBranch(path) {
  const entries = readJsonl(path);
  const branch = [];
  for (let entry = entries.at(-1); entry; entry = entries.find(({ id }) => id && id === entry.parentId))
    branch.unshift(entry);
  return branch;
}

/** Each message of the active branch in a word: its first text, or else the ID of its call. */
export const gistOf = (path) =>
  activeBranch(path)
    .filter(({ type, message }) => type === "message" && message.stopReason !== "error")
    .map(({ message: { content, toolCallId } }) => toolCallId ?? content[0]?.text ?? `call ${content[0]?.id}`);

/** A workspace that holds one file, given as records or as text. */
export function stored(content, name = FILE_NAME) {
  const space = workspace();
  const path = space.write(name, content);
  return {
    ...space,
    path,
    session: async () => (await space.scan()).sessions[0],
    findings: async () => findingsOf(await space.scan()),
    async repaired(options) {
      expect((await space.fix(options)).failed).toEqual([]);
      return readJsonl(path);
    },
    async revive(options) {
      const { failed, revival } = await revive(path, { backupDir: space.backupDir, ...options });
      expect(failed).toEqual([]);
      return revival;
    },
  };
}
