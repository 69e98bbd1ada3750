import { isAbsolute, relative } from "node:path";
import { lineFinder } from "../json/locate.ts";
import type { Position } from "../model/report.ts";
import type { Locate } from "../plan/findings.ts";
import type { SessionFiles } from "../storage/files.ts";

/** Words places for a session's report. In a JSON document the line is looked up from the pointer. */
export function locator(sessionPath: string, files: SessionFiles | undefined): Locate {
  const finders = new Map<string, (pointer: string) => number>();
  return ({ path, line, row }, pointer) => {
    const position: Position = {};
    if (path !== sessionPath) position.path = isAbsolute(sessionPath) ? path : relative("", path);
    if (row !== undefined) position.row = row;
    else if (line !== undefined) position.line = line;
    else if (files && pointer === "") position.line = 1;
    else if (files) {
      const find = finders.get(path) ?? lineFinder(files.bytes(path));
      finders.set(path, find);
      position.line = find(pointer);
    }
    return position;
  };
}
