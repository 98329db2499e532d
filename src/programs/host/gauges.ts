import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import * as Option from "effect/Option"
import { McpSupervisor } from "../../services/McpSupervisor.js"
import type { Sessions } from "../../services/Sessions.js"
import { servedSessions } from "../../layers/shared/log/servedSessions.js"

const live = Metric.gauge("bridle_sessions_live", { description: "Sessions that are loaded in this process." })
const waiting = Metric.gauge("bridle_sessions_waiting", {
  description: "Sessions in the store that wait for a person."
})
const queued = Metric.gauge("bridle_queued_messages", {
  description: "Messages in loaded sessions that wait for a turn."
})
const servers = Metric.gauge("bridle_mcp_servers", { description: "MCP servers, by state." })

const states = ["Connecting", "Connected", "Reconnecting", "Failed"] as const

/** Brings the gauges up to date. `/metrics` does it for each scrape. With an exporter of your own, repeat it. */
export const sampleGauges: Effect.Effect<void, never, Sessions> = Effect.gen(function* () {
  const sessions = yield* servedSessions
  const loaded = yield* sessions.live
  yield* Metric.set(live, loaded.length)
  yield* Metric.set(queued, loaded.flatMap(({ queue }) => queue.messages.filter(({ startsTurn }) => startsTurn)).length)
  // If the store cannot be reached, the gauge keeps its last value.
  yield* Effect.ignore(
    Effect.flatMap(sessions.waiting(), (all) =>
      Metric.set(waiting, new Set(all.map(({ sessionId }) => sessionId)).size)
    )
  )
  const supervisor = Option.getOrUndefined(yield* Effect.serviceOption(McpSupervisor))
  const supervised = supervisor === undefined ? [] : yield* supervisor.servers
  for (const state of states) {
    const count = supervised.filter(({ status }) => status.state._tag === state).length
    yield* Metric.set(Metric.tagged(servers, "state", state.toLowerCase()), count)
  }
})
