// Builds dist/. npm also runs this as `prepare`, which is what makes an install from a git URL work.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const compiler = join(root, "node_modules/typescript/bin/tsc");
const node = (...args) => execFileSync(process.execPath, args, { cwd: root, stdio: "inherit" });

const { npm_config_global: global, npm_config_install_links: installLinks, npm_execpath: npm } = process.env;
if (global === "true" && root.includes("git-clone") && installLinks !== "true") {
  // npm would report success and leave a link to a clone that it has deleted.
  console.error("A global install from a git URL needs --install-links. Add it, or install the tarball.");
  process.exit(1);
}
// During a global install npm's inner install is global too, so the compiler is missing.
if (!existsSync(compiler)) node(npm, "ci", "--global=false", `--prefix=${root}`, "--include=dev", "--ignore-scripts");

rmSync(join(root, "dist"), { recursive: true, force: true });
node(compiler);

const wabt = await (await import("wabt")).default();
const kernel = wabt.parseWat("strings.wat", readFileSync(join(root, "src/json/strings.wat"), "utf8"));
kernel.validate();
writeFileSync(join(root, "dist/json/strings.wasm"), kernel.toBinary({}).buffer);

// Packages that every start needs go into the bundles; the rest load on demand.
const BUNDLED = ["commander", "env-paths", "lilconfig"];
const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const { buildSync } = await import("esbuild");

function bundle(entry) {
  const { outputFiles } = buildSync({
    entryPoints: [join(root, entry)],
    bundle: true,
    write: false,
    platform: "node",
    minifyWhitespace: true,
    lineLimit: 120,
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
    absWorkingDir: root,
    alias: { "@noble/hashes/sha2": "./dist/cli/sha256.js", "@noble/hashes/utils": "./dist/cli/sha256.js" },
    define: { "import.meta.url": "bundleUrl" },
  });
  return outputFiles[0].text;
}

// The CLI as one function, for src/cli/launch.cts.
const cli = bundle("dist/cli/main.js").replaceAll(/\bimport\(/g, "importModule(");
writeFileSync(
  join(root, "dist/cli/bundle.js"),
  `(function (require, bundleUrl, importModule) {"use strict";\n${cli}})`,
);
writeFileSync(
  join(root, "dist/scan/worker.cjs"),
  `"use strict";const bundleUrl = require("node:url").pathToFileURL(__filename).href;\n${bundle("dist/scan/worker.js")}`,
);

const licenceOf = (folder) =>
  readFileSync(
    join(
      folder,
      readdirSync(folder).find((name) => /^license/i.test(name)),
    ),
    "utf8",
  );
const notices = BUNDLED.map((name) => `${name}\n\n${licenceOf(join(root, "node_modules", name))}`);
writeFileSync(join(root, "dist/cli/bundle.licenses.txt"), notices.join("\n"));

const warmUp =
  'process.argv = ["", "", "scan", "fixtures/incident"]; process.execArgv = []; require("./dist/cli/launch.cjs")(true);';
spawnSync(process.execPath, ["-e", warmUp], { cwd: root, stdio: ["ignore", "ignore", "inherit"] });
if (!readdirSync(join(root, "dist/cli")).some((name) => name.endsWith(".cache")))
  throw new Error("the CLI did not start");
