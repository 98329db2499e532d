import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/emptyEnvironment.ts"],
    // Generous, since many tests start real processes. No test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000
  }
})
