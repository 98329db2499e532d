import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DynamicRunner } from "../../../services/DynamicRunner.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { guide } from "./guide.js"
import { inspectTools } from "./inspectTools.js"
import { approvedElsewhere, lifecycleTools } from "./lifecycleTools.js"
import { mentionContext } from "./mentions.js"
import { pluginsCommand } from "./pluginsCommand.js"

const register = Effect.gen(function* () {
  const plugins = yield* Effect.flatMap(Session, DynamicRunner.pluginsOf)
  for (const tool of [...inspectTools(plugins), ...lifecycleTools(plugins)]) yield* Registry.tool(tool)
  yield* Registry.section({ name: "cordis", order: 200, text: guide })
  yield* Registry.command(pluginsCommand(plugins))
  yield* Registry.on("tools/pre-execute", (call) => Effect.succeed(approvedElsewhere(plugins, call)))
  yield* Registry.on("agent/pre-step", ({ messages }) =>
    Effect.succeed({ kind: "enter", messages: [...messages, ...mentionContext(messages, () => plugins.list)] })
  )
})

/** The `tool-cordis` row: the seven `cordis_*` tools, their guide, `/plugins` and `@pluginId`. */
export const plugin: Plugin.Plugin<never, never, never, DynamicRunner | Registry | Session> = Plugin.make({
  name: "tool-cordis",
  needs: [DynamicRunner],
  session: Layer.scopedDiscard(register)
})
