import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SessionGatewayService } from "../../services/SessionGateway.js"
import type { SessionsService } from "../../services/Sessions.js"
import type { PendingSession } from "../../services/SessionStore.js"

/** Other processes write to the store too, so this looks and is not told. */
const lookEveryMs = 5_000
/** Work that was left for longer than this does not start by itself. */
const freshMs = Duration.toMillis("1 day")
/** How long a session that could not be loaded is left alone. */
const pauseMs = Duration.toMillis("1 minute")

/**
 * Never ends. Loads each stored session that has something due: a request that has expired, a call that has its
 * answer, or a message that a server took.
 */
export const attendStored = (
  sessions: SessionsService,
  call: SessionGatewayService["call"],
  timeout: Duration.Duration
): Effect.Effect<never> =>
  Effect.suspend(() => {
    // A request that is made after a look is then seen before it expires.
    const longestPause = Math.min(lookEveryMs, Duration.toMillis(timeout) || Infinity)
    const failedAt = new Map<string, number>()

    const attend = ({ header: { id }, pending }: PendingSession, now: number): Effect.Effect<void> => {
      const isFresh = ({ since }: { readonly since: number }): boolean => now - since < freshMs
      const startQueue = pending.promised.some(isFresh)
      const expired = pending.requests.some(({ waiting, parked }) => waiting.expiresAt <= now && !parked?.deferred)
      if (!(startQueue || expired || pending.answered.some(isFresh)) || failedAt.has(id)) return Effect.void
      return Effect.catchAll(call(id, "attend", { startQueue }), ({ _tag, code, message }) => {
        // Another process has it, or the store is away for a moment.
        if (code === "locked" || _tag === "Unavailable") return Effect.void
        failedAt.set(id, now)
        return Effect.annotateLogs(Effect.logWarning("session not resumed"), { session: id, reason: message })
      })
    }

    const look = Effect.gen(function* () {
      const stored = yield* sessions.pending()
      const now = yield* Clock.currentTimeMillis
      for (const [id, at] of failedAt) if (now - at >= pauseMs) failedAt.delete(id)
      yield* Effect.forEach(stored, (session) => attend(session, now), { concurrency: 8, discard: true })
      const deadlines = stored.flatMap(({ pending }) => pending.requests.map(({ waiting }) => waiting.expiresAt))
      return deadlines.reduce((least, at) => (at > now ? Math.min(least, at - now) : least), longestPause)
    })
    return look.pipe(
      Effect.orElseSucceed(() => longestPause),
      Effect.flatMap(Effect.sleep),
      Effect.forever,
      Effect.interruptible
    )
  })
