import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { ToolResultPruner } from "../../../services/Compaction.js"
import { textOf, toContent, type ToolMessage } from "../../../services/Message.js"
import * as Plugin from "../../../services/Plugin.js"

const chars = (fallback: number): Schema.optionalWith<typeof Schema.NonNegativeInt, { default: () => number }> =>
  Schema.optionalWith(Schema.NonNegativeInt, { default: () => fallback })

const Config = Schema.Struct({ thresholdChars: chars(8192), headChars: chars(4096), tailChars: chars(1024) }).pipe(
  Schema.filter(
    ({ thresholdChars, headChars, tailChars }) =>
      headChars + tailChars < thresholdChars || "headChars and tailChars together must be less than thresholdChars"
  )
)

const marker = "\n[The middle of this old result was removed to make room. Call the tool again if you need it.]\n"

const pruneWith =
  ({ thresholdChars, headChars, tailChars }: typeof Config.Type) =>
  (result: ToolMessage): ToolMessage => {
    const text = textOf(result.content)
    // A skill's result is instructions that the model is still following.
    if (result.name === "skill" || text.length <= Math.max(thresholdChars, headChars + marker.length + tailChars)) {
      return result
    }
    const kept = (text.slice(0, headChars) + marker + text.slice(text.length - tailChars)).toWellFormed()
    return { ...result, content: [...toContent(kept), ...result.content.filter(({ type }) => type === "image")] }
  }

/** The `compaction-tool-result-pruner` row. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, ToolResultPruner> = Plugin.make({
  name: "compaction-tool-result-pruner",
  config: Config,
  provides: [ToolResultPruner],
  standing: (config) => Layer.succeed(ToolResultPruner, { prune: pruneWith(config) })
})
