import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { isDurable, isFresh, type Pending } from "../../services/Pending.js"
import type { FullSessionGatewayService } from "../../services/SessionGateway.js"
import type { FullSessionsService } from "../../services/Sessions.js"
import type { PendingSession } from "../../services/SessionStore.js"

/** How often the store is polled. Other processes write to it too, so no event here would show every change. */
const lookEveryMs = 5_000
/** The shorter interval while a promised turn runs anywhere, since its node may go away at any moment. */
const lookCloselyEveryMs = 2_000
/** How long a session that could not be loaded is left alone. */
const pauseMs = Duration.toMillis("1 minute")

const waits = ({ requests }: Pending): boolean => requests.some(isDurable)

/** A turn that a server promised, or that a background subagent left between two steps when its parent was drained. */
const isUnfinished = ({ header, pending }: PendingSession, now: number): boolean =>
  !waits(pending) && isFresh(pending.owed?.since ?? (header.origin === "subagent" ? pending.pausedAt : undefined), now)

/**
 * Never ends. Loads each stored session that has something due: a request that has expired, a call that has its
 * answer, or a message or a turn that a server took.
 */
export const attendStored = (
  sessions: FullSessionsService,
  { call, overview }: Pick<FullSessionGatewayService, "call" | "overview">,
  timeout: Duration.Duration
): Effect.Effect<never> =>
  Effect.suspend(() => {
    // Poll at least once per timeout, so that a request which is made after one poll is seen before it expires.
    const longestPause = Math.min(lookEveryMs, Duration.toMillis(timeout) || Infinity)
    const failedAt = new Map<string, number>()

    const attend = (session: PendingSession, now: number, running: ReadonlySet<string>): Effect.Effect<void> => {
      const {
        header: { id },
        pending
      } = session
      const fresh = ({ since }: { readonly since: number }): boolean => isFresh(since, now)
      const startQueue = !waits(pending) && pending.promised.some(fresh)
      const unfinished = isUnfinished(session, now) && !running.has(id)
      const expired = pending.requests.some(({ waiting, parked }) => waiting.expiresAt <= now && !parked?.deferred)
      if (!(startQueue || unfinished || expired || pending.answered.some(fresh)) || failedAt.has(id)) return Effect.void
      return Effect.catchAll(call(id, "attend", { startQueue }), ({ _tag, code, message }) => {
        // Another process has the session, or the store is briefly unavailable.
        if (code === "locked" || _tag === "Unavailable") return Effect.void
        failedAt.set(id, now)
        return Effect.annotateLogs(Effect.logWarning("session not resumed"), { session: id, reason: message })
      })
    }

    const look = Effect.gen(function* () {
      const stored = yield* sessions.pending()
      const now = yield* Clock.currentTimeMillis
      for (const [id, at] of failedAt) if (now - at >= pauseMs) failedAt.delete(id)
      const anyTurn = stored.some((session) => isUnfinished(session, now))
      const live = anyTurn ? (yield* overview).live : []
      const running = new Set(live.filter(({ status }) => status === "running").map(({ id }) => id))
      yield* Effect.forEach(stored, (session) => attend(session, now, running), { concurrency: 8, discard: true })
      const deadlines = stored.flatMap(({ pending }) => pending.requests.map(({ waiting }) => waiting.expiresAt))
      const usual = anyTurn ? Math.min(lookCloselyEveryMs, longestPause) : longestPause
      return deadlines.reduce((least, at) => (at > now ? Math.min(least, at - now) : least), usual)
    })
    return look.pipe(
      Effect.orElseSucceed(() => longestPause),
      Effect.flatMap(Effect.sleep),
      Effect.forever,
      Effect.interruptible
    )
  })
