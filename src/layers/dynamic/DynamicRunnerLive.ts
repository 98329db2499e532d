import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DynamicRunner } from "../../services/DynamicRunner.js"
import type { Settings } from "../../services/Settings.js"
import { onFirstUse } from "../shared/effect/onFirstUse.js"

const load = async (): Promise<Layer.Layer<DynamicRunner, never, Settings>> => {
  const [{ makeRunner }, { makeEngine }] = await Promise.all([
    import("./runner/makeRunner.js"),
    import("./QuickJsEngine.js")
  ])
  return Layer.scoped(DynamicRunner, makeRunner(makeEngine()))
}

/** Nothing is loaded until a session uses it, and QuickJS not until a plugin runs. */
export const layer: Layer.Layer<DynamicRunner, never, Settings> = onFirstUse(DynamicRunner, load, (runner) => ({
  pluginsOf: (session) => Effect.flatMap(runner, ({ pluginsOf }) => pluginsOf(session)),
  requests: Effect.flatMap(runner, ({ requests }) => requests),
  watch: Effect.flatMap(runner, ({ watch }) => watch),
  attachConsole: (options) => Effect.flatMap(runner, ({ attachConsole }) => attachConsole(options))
}))
