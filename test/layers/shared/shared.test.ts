import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { childEnvironment } from "../../../src/layers/shared/process/childEnvironment.js"
import { onFirstUse } from "../../../src/layers/shared/effect/onFirstUse.js"

it("a child's environment has no secret, and no half of git's config list", () => {
  const names = "PATH my_token DEPLOY BRIDLE_HOME GIT_CONFIG_COUNT GIT_CONFIG_KEY_0 GIT_CONFIG_VALUE_0 NPM_TOKEN"
  const parent = Object.fromEntries(names.split(" ").map((name) => [name, "x"]))
  expect(Object.keys(childEnvironment(parent, ["DEPLOY"], ["NPM_TOKEN"]))).toEqual(["PATH", "NPM_TOKEN"])
})

it.effect("a service that is built on first use leaves each later caller its own context", () => {
  class Caller extends Context.Tag("Caller")<Caller, string>() {}
  class Lazy extends Context.Tag("Lazy")<Lazy, { use: Effect.Effect<void> }>() {}
  const layer = onFirstUse(
    Lazy,
    async () => Layer.succeed(Lazy, { use: Effect.void }),
    (service) => ({ use: Effect.flatMap(service, ({ use }) => use) })
  )
  const call = (name: string) =>
    Effect.flatMap(Lazy, ({ use }) => Effect.zipRight(use, Caller)).pipe(Effect.provideService(Caller, name))
  return Effect.map(Effect.provide(Effect.forEach(["first", "second"], call), layer), (callers) =>
    expect(callers).toEqual(["first", "second"])
  )
})
