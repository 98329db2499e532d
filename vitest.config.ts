import { availableParallelism } from "node:os"
import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/release-0.1/examples/**"],
    setupFiles: ["test/support/emptyEnvironment.ts"],
    // Many tests mostly wait for a process, so even two cores keep two workers busy.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    // Generous, since many tests start real processes. No test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000
  }
})
