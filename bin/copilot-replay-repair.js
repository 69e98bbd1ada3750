#!/usr/bin/env node
// This folder is CommonJS, because starting Node's ES module loader would add a tenth to a small scan.
require("../dist/cli/launch.cjs")();
