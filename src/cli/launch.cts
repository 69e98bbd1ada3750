// Starts the CLI from one bundled file and V8's compiled form of it. Loading and compiling each module
// takes several times as long as scanning a session: see docs/performance.md.
import fs = require("node:fs");
import path = require("node:path");
import url = require("node:url");
import vm = require("node:vm");

const BUNDLE = path.join(__dirname, "bundle.js");
// V8 checks only its own version, and crashes on a cache from another build of it, so the name pins the very binary.
const BUILD = [process.version, process.platform, process.arch, fs.statSync(process.execPath).size].join("-");
const CACHE = path.join(__dirname, `bundle-${BUILD}.cache`);

/** Imported by code that most small scans never call. Loading them would add a twentieth to it. */
const LOADED_ON_USE = ["node:child_process", "node:crypto", "node:worker_threads"];

function requireLazily(name: string): unknown {
  let loaded: Record<PropertyKey, unknown> | undefined;
  function get(_: object, member: PropertyKey): unknown {
    loaded ??= require(name);
    return loaded?.[member];
  }
  return LOADED_ON_USE.includes(name) ? new Proxy({}, { get }) : require(name);
}

function launch(recordsCache = false): void {
  const cachedData = fs.existsSync(CACHE) ? fs.readFileSync(CACHE) : undefined;
  const script = new vm.Script(fs.readFileSync(BUNDLE, "utf8"), { filename: BUNDLE, cachedData });
  // At exit the cache also holds the functions that the run compiled.
  if (recordsCache) process.on("exit", () => fs.writeFileSync(CACHE, script.createCachedData()));
  script.runInThisContext()(requireLazily, url.pathToFileURL(BUNDLE).href, (name: string) => import(name));
}

export = launch;
