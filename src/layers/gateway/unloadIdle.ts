import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SessionHandle } from "../../services/Session.js"
import type { SessionsService } from "../../services/Sessions.js"

const looks = 4

/** Closes each session that has logged nothing for `timeout` and holds nothing but its log. Never ends. */
export const unloadIdle = (sessions: SessionsService, timeout: Duration.Duration): Effect.Effect<never> =>
  Effect.suspend(() => {
    const quiet = new WeakMap<SessionHandle, { readonly length: number; readonly looks: number }>()

    const look = (session: SessionHandle, parents: ReadonlySet<SessionHandle | undefined>): Effect.Effect<void> => {
      const busy = session.status !== "idle" || session.held || session.parent !== undefined || parents.has(session)
      const before = quiet.get(session)
      const seen = !busy && before?.length === session.log.length ? before.looks + 1 : 0
      quiet.set(session, { length: session.log.length, looks: seen })
      return seen < looks ? Effect.void : session.close()
    }

    const sweep = Effect.flatMap(sessions.live, (live) => {
      const parents = new Set(live.map(({ parent }) => parent))
      return Effect.forEach(live, (session) => look(session, parents), { concurrency: 16, discard: true })
    })
    return Effect.forever(Effect.delay(sweep, Duration.times(timeout, 1 / looks)))
  })
