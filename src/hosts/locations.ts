// Helpers for finding a host's folders.
import fs from "node:fs";
import { homedir } from "node:os";
import { join, parse, resolve } from "node:path";
import { attempt } from "../common/errors.ts";
import { fieldsOf, type JsonObject, parseJson } from "../json/value.ts";

/** For a session that is known by its file's name, or carries no ID of its own. */
export const idFromName = (path: string): string => parse(path).name;

export function inHome(...parts: string[]): string {
  return join(homedir(), ...parts);
}

export function expandHome(path: string): string {
  return resolve(/^~($|[\\/])/.test(path) ? inHome(path.slice(1)) : path);
}

export function pathFromEnv(variable: string): string | undefined {
  const value = process.env[variable]?.trim();
  return value ? expandHome(value) : undefined;
}

export function namesIn(folder: string): string[] {
  return attempt(() => fs.readdirSync(folder))?.sort() ?? [];
}

/** For a host's settings and locks: a file that is missing or unreadable has no fields. */
export function fieldsInFile(path: string): JsonObject {
  return fieldsOf(parseJson(attempt(() => new TextDecoder().decode(fs.readFileSync(path))) ?? ""));
}

export function holdsAny(names: ReadonlySet<string>, ...wanted: string[]): boolean {
  return wanted.some((name) => names.has(name));
}
