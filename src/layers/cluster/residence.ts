import * as Entity from "@effect/cluster/Entity"
import type { Sharding } from "@effect/cluster/Sharding"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { pluginMessage } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import type { FullSessionGatewayService } from "../../services/SessionGateway.js"
import type { FullSessionsService } from "../../services/Sessions.js"
import type { StoreError } from "../../services/SessionStore.js"

/** Finds a session's `root` (its topmost parent, or itself), and whether a writer still has a claim on it. */
export type PlaceOf = (id: string) => Effect.Effect<{ readonly root: string; readonly claimed: boolean }, StoreError>

const moved =
  "This session was interrupted, and may now be on another machine. Its background jobs, shells, dynamic plugins and " +
  "temporary files are gone, and local MCP servers have started afresh. Start again whatever you still need, " +
  "except background subagents: those may go on, and you will be told how each one ends."

const tellModel = (session: SessionHandle): Effect.Effect<void> =>
  session.turn === 0 ? Effect.void : Effect.ignore(session.inject(pluginMessage("cluster", moved)))

const isBusy = (session: SessionHandle): boolean => !session.unloadable

/** The node that a session stays on. */
export interface Home {
  readonly sessions: FullSessionsService
  readonly gateway: FullSessionGatewayService
  readonly placeOf: PlaceOf
  /** How long a running step gets to finish when its session leaves. */
  readonly drain?: Duration.DurationInput | undefined
}

export interface Residence {
  /** Waits until a session that a lost node left open has been resumed here. */
  readonly arrived: Effect.Effect<void>
  /** Runs work that may leave the session busy, and keeps the entity alive until the session is no longer busy. */
  readonly keeping: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E>
  /** What is forked here ends after the model is told of a move, and before the session closes. */
  readonly scope: Scope.Scope
}

/**
 * Keeps a session on this node for as long as its entity lives. While the session is busy, the cluster keeps a stored
 * message for the entity, and that message starts the entity on another node if this one is lost.
 */
export const reside = (
  id: string,
  { sessions, gateway, placeOf, drain = 0 }: Home
): Effect.Effect<Residence, never, Scope.Scope | Sharding | Entity.CurrentAddress> =>
  Effect.gen(function* () {
    const context = yield* Effect.context<Sharding | Entity.CurrentAddress>()
    const keepAlive = (on: boolean): Effect.Effect<void> => Effect.provide(Entity.keepAlive(on), context)
    const ifLive = (use: (session: SessionHandle) => Effect.Effect<void>): Effect.Effect<void> =>
      Effect.flatMap(sessions.get(id), Option.match({ onNone: () => Effect.void, onSome: use }))

    yield* Effect.addFinalizer(() => ifLive((session) => session.close()))
    const scope = yield* Effect.scopeWith((own) => Scope.fork(own, ExecutionStrategy.sequential))
    let leaving = false
    const leave = (session: SessionHandle): Effect.Effect<void> =>
      Effect.flatMap(session.drain(drain), () => (isBusy(session) ? tellModel(session) : Effect.void))
    yield* Effect.addFinalizer(() => ((leaving = true), ifLive(leave)))

    const resume = Effect.gen(function* () {
      if (!(yield* placeOf(id)).claimed || Option.isSome(yield* sessions.get(id))) return
      yield* tellModel(yield* sessions.revive(id))
      yield* Effect.logInfo("session taken over")
      // If this fails, the regular look at stored sessions finds the turn.
      yield* Effect.ignore(gateway.call(id, "attend", { startQueue: false }))
    })
    const arriving = yield* resume.pipe(
      Effect.retry({
        while: (error) => error._tag === "StoreError" && error.reason === "unavailable",
        schedule: Schedule.spaced("500 millis")
      }),
      Effect.catchAll(({ message }) =>
        Effect.annotateLogs(Effect.logWarning("session not resumed"), { reason: message })
      ),
      Effect.annotateLogs({ session: id }),
      Effect.interruptible,
      Effect.forkIn(scope)
    )
    const arrived = Effect.flatten(Fiber.await(arriving))

    let working = 0
    let kept = false
    // The latch starts open, since the previous node's keep-alive message may still be waiting for an answer.
    const watching = yield* Effect.makeLatch(true)
    const look = Effect.gen(function* () {
      const session = Option.getOrUndefined(yield* sessions.get(id))
      // Close a session that can no longer store its log, so that it is resumed from what is stored.
      if (session?.status === "idle") yield* Effect.catchAll(session.flush, () => session.close())
      if (leaving || working > 0 || (session !== undefined && isBusy(session))) return
      kept = false
      watching.unsafeClose()
      yield* keepAlive(false)
    })
    yield* Effect.zipRight(arrived, Effect.forever(watching.whenOpen(Effect.delay(look, "500 millis")))).pipe(
      Effect.interruptible,
      Effect.forkIn(scope)
    )

    const keep = Effect.suspend(() => {
      watching.unsafeOpen()
      if (kept) return Effect.void
      kept = true
      return Effect.onError(keepAlive(true), () => Effect.sync(() => (kept = false)))
    })
    return {
      arrived,
      scope,
      keeping: (work) =>
        Effect.acquireUseRelease(
          Effect.sync(() => working++),
          () => Effect.zipRight(keep, work),
          () => Effect.sync(() => working--)
        )
    }
  })
