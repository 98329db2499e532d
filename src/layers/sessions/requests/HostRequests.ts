import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { LoadedRequests, RequestAnswer } from "../../../services/Requests.js"
import type { SessionStoreService, StoreError } from "../../../services/SessionStore.js"
import { noExpiry, type Waiting } from "../../../services/Waiting.js"
import { pendingIn, storedRequests } from "../../shared/log/pendingIn.js"
import type { LiveSession } from "../LiveSession.js"
import type { LiveSessions } from "../LiveSessions.js"
import { isVisibleTo } from "../owners.js"
import { isRelayed } from "./answerers.js"

/** A timer cannot be set for longer than about 24 days. */
const longestPauseMs = 24 * 60 * 60_000

/** The open requests of all of a host's sessions. A subagent's relayed request is listed once, under its parent. */
export class HostRequests implements LoadedRequests {
  constructor(
    private readonly live: LiveSessions,
    private readonly store: SessionStoreService
  ) {}

  get #asking(): Array<LiveSession> {
    return this.live.all().filter((session) => session.log.state.pending.requests.length > 0 && !isRelayed(session))
  }

  get waiting(): Array<Waiting> {
    return this.#asking.flatMap(({ requests }) => requests.parked)
  }

  answer(sessionId: string, id: string, answer: RequestAnswer): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      const session = this.live.get(sessionId)
      if (session === undefined || isRelayed(session)) return Effect.succeed(false)
      const { requests } = session
      // A request that an answerer is still deciding cannot be answered from here.
      const isParked = Effect.map(requests.placed(id), () => requests.find(id)?.parked !== undefined)
      return Effect.if(isParked, {
        onFalse: () => Effect.succeed(false),
        // If storing fails, the answer still counts. It is stored with the session's next write.
        onTrue: () =>
          Effect.match(requests.answer(id, answer), {
            onSuccess: () => true,
            onFailure: ({ _tag }) => _tag === "StoreError"
          })
      })
    })
  }

  /** The waiting requests of both loaded and stored sessions, oldest first. */
  all(owner: string | undefined): Effect.Effect<Array<Waiting>, StoreError> {
    return Effect.zipWith(pendingIn(this.store), Clock.currentTimeMillis, (sessions, now) =>
      sessions
        .filter(({ header }) => this.live.get(header.id) === undefined && isVisibleTo(owner, header))
        .flatMap(({ pending }) => storedRequests(pending))
        .concat(this.waiting.filter(({ sessionId }) => isVisibleTo(owner, this.live.get(sessionId)?.log.header)))
        .filter(({ expiresAt }) => expiresAt > now)
        .sort((a, b) => a.askedAt - b.askedAt)
    )
  }

  /** One timer for all loaded sessions. It expires overdue requests, sleeps until the next deadline, and never ends. */
  expireInTime(newDeadline: Effect.Latch): Effect.Effect<never> {
    return Effect.gen(this, function* () {
      yield* newDeadline.close
      yield* Effect.forEach(this.#asking, ({ requests }) => requests.expire(), { discard: true })
      const open = this.#asking.flatMap(({ log }) => log.state.pending.requests)
      const next = open.reduce((soonest, { waiting }) => Math.min(soonest, waiting.expiresAt), noExpiry)
      const pause = Math.min(next - (yield* Clock.currentTimeMillis), longestPauseMs)
      yield* next === noExpiry ? newDeadline.await : Effect.timeoutOption(newDeadline.await, Math.max(pause, 0))
    }).pipe(Effect.forever, Effect.interruptible)
  }
}
