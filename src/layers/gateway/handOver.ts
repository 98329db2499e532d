import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SessionHandle } from "../../services/Session.js"

/** Gives each session's running step this long to finish, and closes it, for the next process to go on with. */
export const handOver = (sessions: ReadonlyArray<SessionHandle>, within: Duration.DurationInput): Effect.Effect<void> =>
  Effect.forEach(
    // A parent drains its own subagents.
    sessions.filter(({ parent }) => parent === undefined),
    (session) => Effect.zipRight(session.drain(within), session.close("exit")),
    { concurrency: "unbounded", discard: true }
  )
