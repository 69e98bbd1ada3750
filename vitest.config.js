import { defineConfig } from "vitest/config";

// Many tests start the CLI dozens of times. The limit only catches a hang: no test is about speed.
export default defineConfig({
  test: {
    include: ["test/**/*.test.js"],
    testTimeout: 180_000,
    restoreMocks: true,
    unstubEnvs: true,
    maxWorkers: "100%",
  },
});
