import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { parseYaml } from "../../../src/layers/shared/config/yamlFile.js"
import { defaultLimits } from "../../../src/services/Limits.js"

it.each([
  ["a: 1\n", "]"],
  ["a: 1\nb: [c", ","]
])("YAML that is all faults names the first: %j, then %j", (start, fault) => {
  const text = start.padEnd(200_000, fault)
  expect(Effect.runSync(Effect.flip(parseYaml(text, "file", defaultLimits)))).toMatchObject({ line: 2 })
})

it("refuses !!js in a key, which would never be evaluated", () => {
  const error = Effect.runSync(Effect.flip(parseYaml("a: 1\n!!js process.arch: 2", "file", defaultLimits)))
  expect(error).toMatchObject({ line: 2, problem: "A key must be plain text, not !!js." })
})
