// Bundles the CLI and the worker thread from dist/, because loading each module takes longer than a small scan.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** Packages that every start needs. The rest load on demand. */
const BUNDLED = ["commander", "env-paths", "lilconfig"];

/** Left to itself, esbuild copies every export of node:fs for each module that imports it. */
const oneFs = {
  name: "one-fs",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:fs$/ }, ({ kind, path }) =>
      kind === "import-statement" ? { path, namespace: "fs" } : null,
    );
    onLoad({ filter: /./, namespace: "fs" }, () => ({ contents: 'export default require("node:fs");' }));
  },
};

async function bundle(root, entry) {
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    bundle: true,
    write: false,
    metafile: true,
    platform: "node",
    // Names stay, so that a stack can be read.
    minifyWhitespace: true,
    lineLimit: 120,
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
    alias: { "@noble/hashes/sha2": "./dist/cli/sha256.js", "@noble/hashes/utils": "./dist/cli/sha256.js" },
    define: { "import.meta.url": "bundleUrl" },
    plugins: [oneFs],
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  return { code: outputFiles[0].text, packages };
}

function noticeOf(folder) {
  const licence = readdirSync(folder).find((name) => /^license/i.test(name));
  const { name } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return `${name}\n\n${readFileSync(join(folder, licence), "utf8")}`;
}

export async function writeBundles(root) {
  const write = (path, text) => writeFileSync(join(root, "dist", path), text);
  const [cli, worker] = await Promise.all(["cli/main", "scan/worker"].map((name) => bundle(root, `./dist/${name}.js`)));
  // One function, for src/cli/launch.cts.
  const cliCode = cli.code.replaceAll(/\bimport\(/g, "importModule(");
  write("cli/bundle.js", `(function (require, bundleUrl, importModule) {"use strict";\n${cliCode}})`);
  const ownUrl = 'const bundleUrl = require("node:url").pathToFileURL(__filename).href;';
  write("scan/worker.cjs", `"use strict";${ownUrl}\n${worker.code}`);
  const packages = [...new Set([...cli.packages, ...worker.packages])].sort();
  write("cli/bundle.licenses.txt", packages.map((folder) => noticeOf(join(root, folder))).join("\n"));
}
