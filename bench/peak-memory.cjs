// Preloaded into each measured process.
process.on("exit", () => process.stderr.write(`\npeak ${process.resourceUsage().maxRSS * 1024}`));
