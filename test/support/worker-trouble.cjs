// Preloaded through NODE_OPTIONS. Makes trouble in worker threads only, as WORKER_TROUBLE names it.
const fs = require("node:fs");
const { isMainThread } = require("node:worker_threads");

const AT_A_STORE = {
  exit: () => process.exit(7),
  hang() {
    fs.writeSync(2, "hanging\n");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  },
  tell: (path) => fs.appendFileSync(process.env.WORKER_LOG, `${path}\n`),
};

if (!isMainThread) {
  if (process.env.WORKER_TROUBLE === "no-start") throw new Error("no start");
  const { statSync } = fs;
  fs.statSync = (path, ...rest) => {
    if (/\.(jsonl|db)$/.test(path)) AT_A_STORE[process.env.WORKER_TROUBLE](path);
    return statSync(path, ...rest);
  };
}
