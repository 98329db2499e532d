import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import { actingUser } from "../../../services/ActingUser.js"
import type { Deferral } from "../../../services/Approval.js"
import { isDurable, type OpenRequest } from "../../../services/Pending.js"
import type { RequestAnswer, RequestError, ToInbox } from "../../../services/Requests.js"
import { Session } from "../../../services/Session.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { noExpiry, type Resolution, type Waiting } from "../../../services/Waiting.js"
import { logResolution } from "../log/closeOpenWork.js"
import { resolutionOf } from "../../shared/log/lookBack.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { isRelayed } from "./answerers.js"
import { readAnswer, tooLate } from "./readAnswer.js"
import type { Asking, RequestControl } from "./RequestControl.js"

const expired = ({ kind, askedAt, expiresAt }: Waiting): Resolution => ({
  outcome: "unavailable",
  cause: "expired",
  ...(kind === "questions" && { waitedMs: expiresAt - askedAt })
})

/** The user to log as having answered. Inside a session there is none, since the acting user there is the prompter. */
const answeringUser = Effect.zipWith(Effect.serviceOption(Session), actingUser, (session, user) =>
  session._tag === "None" ? user?.name : undefined
)

/** Opens and closes a session's requests of every kind. Their state is in the log; this class wakes whoever waits. */
export class OpenRequests implements RequestControl {
  #closings: Map<string, Deferred.Deferred<void>> | undefined
  #screenings: Map<string, Deferred.Deferred<void>> | undefined

  constructor(private readonly runtime: SessionRuntime) {}

  find(id: string): OpenRequest | undefined {
    return this.runtime.log.state.pending.requests.find(({ waiting }) => waiting.id === id)
  }

  /** The requests to show. A parked one shows only once it is stored, so that a crash cannot lose one that was seen. */
  get listed(): Array<Waiting> {
    const { log } = this.runtime
    return log.state.pending.requests
      .filter(({ waiting, parked }) => !this.#screenings?.has(waiting.id) && (parked?.seq ?? -1) < log.stored)
      .map(({ waiting }) => waiting)
  }

  get parked(): Array<Waiting> {
    return this.listed.filter(({ id }) => this.find(id)?.parked !== undefined)
  }

  /** Waits until the listeners have finished with a request. */
  placed(id: string): Effect.Effect<void> {
    return Effect.suspend(() => this.#screenings?.get(id) ?? Effect.void)
  }

  /** Ends a request, unless it has ended. */
  close(id: string, resolution: Resolution, by?: string): void {
    const open = this.find(id)
    if (open === undefined) return
    logResolution(this.runtime.log, open, resolution, by)
    const rules = open.waiting.kind === "approval" ? open.waiting.request.grant : undefined
    if (rules !== undefined && resolution.outcome === "allowed-once" && resolution.grant === true) {
      this.runtime.log.append("permission/grant", { rules })
    }
    this.release()
  }

  /** Closes a request whose asker has gone. A durable one stays open, since it can go on from the log. */
  withdraw(id: string): void {
    const open = this.find(id)
    if (open === undefined || isDurable(open)) return
    const cause = this.runtime.interruption
    this.close(id, { outcome: "cancelled", ...(cause !== undefined && { cause }) })
  }

  /** Wakes whoever waits for a request that the log now has as closed. */
  release(): void {
    for (const [id, closing] of this.#closings ?? []) {
      if (this.find(id) !== undefined) continue
      this.#closings?.delete(id)
      Deferred.unsafeDone(closing, Effect.void)
    }
  }

  /** Waits for a request's end. */
  resolution(id: string): Effect.Effect<Resolution> {
    return Effect.suspend(() => {
      if (this.find(id) === undefined) {
        return Effect.succeed(resolutionOf(this.runtime.log.events, id) ?? { outcome: "cancelled" })
      }
      this.#closings ??= new Map()
      const closing = this.#closings.get(id) ?? Deferred.unsafeMake<void>(FiberId.none)
      this.#closings.set(id, closing)
      return Effect.zipRight(Deferred.await(closing), this.resolution(id))
    })
  }

  /** Parks a request: logs that no answerer is deciding it, and that it waits for a person to find it. */
  park(id: string, how: { durable: boolean; deferred: boolean }, timeout: Duration.DurationInput | undefined): void {
    const askedAt = this.find(id)?.waiting.askedAt
    if (askedAt === undefined) return
    const { host, log } = this.runtime
    const expiresAt = askedAt + Duration.toMillis(timeout ?? Infinity)
    const relayed = isRelayed(this.runtime)
    log.append("request/waiting", {
      id,
      ...how,
      ...(relayed && { relayed }),
      ...(expiresAt < noExpiry && { expiresAt })
    })
    host.newDeadline.unsafeOpen()
  }

  #take(id: string, durable: boolean, given: Resolution | Deferral | ToInbox): void {
    if (given.outcome === "inbox") {
      const own = this.runtime.answerTimeoutMs
      this.park(id, { durable, deferred: false }, own === 0 ? undefined : (own ?? this.runtime.host.desk?.timeout))
    } else if (given.outcome !== "deferred") this.close(id, given)
    else if (durable) this.park(id, { durable, deferred: true }, given.expiresIn)
    else this.close(id, { outcome: "unavailable", cause: "not-deferrable" })
  }

  /** Opens a request and waits for its end. If it is parked, the turn may be paused meanwhile, which interrupts this. */
  ask<E>({ id, open, durable, screen, ask }: Asking<E>): Effect.Effect<Resolution, E | StoreError> {
    const { log, turns } = this.runtime
    const screening = Deferred.unsafeMake<void>(FiberId.none)
    const show = Effect.sync(() => {
      this.#screenings?.delete(id)
      Deferred.unsafeDone(screening, Effect.void)
    })
    const put = Effect.gen(this, function* () {
      yield* log.flush()
      const screened = yield* screen ?? Effect.succeed(undefined)
      if (screened !== undefined) return this.close(id, screened)
      // Forked, so that an answerer which replies at once is heard before anyone else can answer.
      const given = yield* Effect.zipRight(Effect.fork(show), ask)
      this.#take(id, durable, given)
      yield* show
      if (this.find(id) === undefined) return
      yield* log.sync()
      turns.pauseIfWaiting()
    })
    return Effect.acquireUseRelease(
      Effect.sync(() => {
        ;(this.#screenings ??= new Map()).set(id, screening)
        open()
      }),
      () => Effect.raceFirst(Effect.zipRight(put, Effect.never), this.resolution(id)),
      () =>
        Effect.zipRight(
          show,
          Effect.sync(() => this.withdraw(id))
        )
    )
  }

  /** Closes the requests whose time is up, and lets their turn go on. */
  expire(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const now = this.runtime.host.clock.unsafeCurrentTimeMillis()
      const due = this.runtime.log.state.pending.requests.filter(({ waiting }) => waiting.expiresAt <= now)
      for (const { waiting } of due) this.close(waiting.id, expired(waiting))
      return due.length === 0 ? Effect.void : this.runtime.turns.wake()
    })
  }

  /** Takes the first answer to a request. `onAccepted` runs before the turn goes on. */
  answer(id: string, answer: RequestAnswer, onAccepted?: () => void): Effect.Effect<void, RequestError | StoreError> {
    const { log, turns } = this.runtime
    const accept = Effect.gen(this, function* () {
      yield* this.expire()
      const open = this.find(id)
      if (open === undefined) return yield* tooLate(id, resolutionOf(log.events, id))
      this.close(id, yield* readAnswer(open.waiting, answer), yield* answeringUser)
      onAccepted?.()
      yield* Effect.ensuring(log.flush(), turns.wake())
    })
    return Effect.zipRight(this.placed(id), Effect.uninterruptible(accept))
  }
}
