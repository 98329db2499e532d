import * as Effect from "effect/Effect"
import { events } from "../../../services/DynamicPlugin.js"
import { record, type RunnerEnvironment, tell } from "./RunnerEnvironment.js"

/** Plugins end with their session. If a resumed or forked log names any, the model is told once that they are gone. */
export const retireEarlierPlugins = ({ hub, session }: RunnerEnvironment): Effect.Effect<void> =>
  Effect.gen(function* () {
    const gone = new Set<string>()
    const unanswered = new Set<string>()
    for (const event of session.log) {
      if (events.defined.is(event)) {
        if (!event.data.saved) gone.add(event.data.pluginId)
        hub.skip("plugin", event.data.pluginId)
        hub.skip("pkg", event.data.packageId)
      }
      if (events.requested.is(event)) {
        unanswered.add(event.data.requestId)
        hub.skip("approval", event.data.requestId)
      }
      if (events.started.is(event) || events.requested.is(event)) hub.skip("run", event.data.pluginRunId)
      if (events.undefined.is(event)) gone.delete(event.data.pluginId)
      if (events.resolved.is(event)) unanswered.delete(event.data.requestId)
    }
    for (const requestId of unanswered) yield* record(session, events.resolved, { requestId, outcome: "cancelled" })
    if (gone.size === 0) return
    const text =
      `The dynamic plugins from earlier in this conversation are gone, with their tools: ${[...gone].join(", ")}. ` +
      "Plugins last only as long as the session that ran them. Define again any that you still need."
    yield* tell(session, "inject", text)
    for (const pluginId of gone) yield* record(session, events.undefined, { pluginId })
  })
