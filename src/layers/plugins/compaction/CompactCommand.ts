import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Compaction, describeCompacted } from "../../../services/Compaction.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"

const register = Effect.flatMap(Compaction, ({ compact }) =>
  Registry.command({
    name: "compact",
    description: "Replace the conversation with a summary, to make room",
    hint: "[what to keep]",
    handler: (instructions) => Effect.map(compact(instructions), (sizes) => describeCompacted("Compacted", sizes))
  })
)

/** The `command-compact` row. */
export const plugin: Plugin.Plugin<never, Registry | Compaction> = Plugin.make({
  name: "command-compact",
  needs: [Compaction],
  standing: Layer.scopedDiscard(register)
})
