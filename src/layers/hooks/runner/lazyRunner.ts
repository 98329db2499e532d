import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { HookRunner } from "../../../services/HookRunner.js"
import type { Models } from "../../../services/Models.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { onFirstUse } from "../../shared/effect/onFirstUse.js"

/** The live runner, loaded when the first hook runs. */
export const layer: Layer.Layer<HookRunner, never, Settings | Shell | Models> = onFirstUse(
  HookRunner,
  async () => (await import("./HookRunnerLive.js")).layer,
  (runner) => ({ run: (request) => Effect.flatMap(runner, ({ run }) => run(request)) })
)
