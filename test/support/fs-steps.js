import fs from "node:fs";

export const WRITING_STEPS = [
  "openSync",
  "writeFileSync",
  "appendFileSync",
  "fsyncSync",
  "fchmodSync",
  "futimesSync",
  "renameSync",
  "rmSync",
  "mkdirSync",
  "truncateSync",
];
export const ALL_STEPS = [
  ...WRITING_STEPS,
  "readSync",
  "readFileSync",
  "readdirSync",
  "statSync",
  "fstatSync",
  "accessSync",
  "closeSync",
];

/** Calls `before(name, args)` ahead of each outermost call of the named methods. Returns the function that ends this. */
export function interceptSteps(names, before, target = fs) {
  const originals = names.map((name) => [name, target[name]]);
  let isInside = false;
  for (const [name, original] of originals) {
    target[name] = function (...args) {
      const wasInside = isInside;
      isInside = true;
      try {
        // The search for open files takes a different number of steps each time.
        if (!wasInside && !String(args[0]).startsWith("/proc")) before(name, args);
        return original.apply(this, args);
      } finally {
        isInside = wasInside;
      }
    };
  }
  return () => Object.assign(target, Object.fromEntries(originals));
}

export const systemError = (code) => Object.assign(new Error(code), { code });
