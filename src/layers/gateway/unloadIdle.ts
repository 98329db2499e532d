import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SessionHandle } from "../../services/Session.js"
import type { GatewayState } from "./handlers.js"

const looks = 4

/** Closes each session that has logged nothing for `timeout` and holds nothing but its log. Never ends. */
export const unloadIdle = ({ sessions, loadedHere }: GatewayState, timeout: Duration.Duration): Effect.Effect<never> =>
  Effect.suspend(() => {
    const quiet = new WeakMap<SessionHandle, { readonly length: number; readonly looks: number }>()

    const look = (session: SessionHandle): Effect.Effect<void> => {
      // A session that a program started is kept while its status is `running`, since the program may use its handle.
      const atRest = session.unloadable && (session.status === "idle" || loadedHere.has(session))
      const before = quiet.get(session)
      const seen = atRest && before?.length === session.log.length ? before.looks + 1 : 0
      quiet.set(session, { length: session.log.length, looks: seen })
      return seen < looks ? Effect.void : session.close()
    }

    const sweep = Effect.flatMap(sessions.live, (live) =>
      Effect.forEach(live, look, { concurrency: 16, discard: true })
    )
    return Effect.forever(Effect.delay(sweep, Duration.times(timeout, 1 / looks)))
  })
