import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Compaction } from "../../../services/Compaction.js"
import { Models } from "../../../services/Models.js"
import type { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { perSession } from "../../shared/effect/perSession.js"

const Config = Schema.Struct({
  /** The share of the context window at which to compact. */
  thresholdRatio: Schema.optionalWith(Schema.Number.pipe(Schema.between(0.1, 1)), { default: () => 0.8 }),
  /** False leaves only `/compact`. */
  auto: Schema.optionalWith(Schema.Boolean, { default: () => true })
})

const make = Effect.fnUntraced(function* ({ thresholdRatio, auto }: typeof Config.Type) {
  const { Compactor } = yield* Effect.promise(() => import("./Compactor.js"))
  const models = yield* Models
  const current = perSession((session) => new Compactor(session, models, thresholdRatio))

  if (auto) {
    // Last, so that a prompt which another listener rejects costs no summary.
    yield* Registry.on("agent/pre-step", ({ messages }) => Effect.flatMap(current, (it) => it.beforeStep(messages)), {
      last: true
    })
    yield* Registry.on("agent/request-error", ({ error }) =>
      Effect.gen(function* () {
        const isShorter = error.reason === "context-overflow" && (yield* (yield* current).afterOverflow())
        return isShorter ? ("retry" as const) : undefined
      })
    )
  }
  return Compaction.of({ compact: (instructions) => Effect.flatMap(current, (it) => it.manual(instructions)) })
})

/** The `compaction-basic` row: compacts near the context window, and when a provider says that it is full. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, Compaction, Registry | Models | Notices> = Plugin.make({
  name: "compaction-basic",
  config: Config,
  provides: [Compaction],
  standing: (config) => Layer.scoped(Compaction, make(config))
})
