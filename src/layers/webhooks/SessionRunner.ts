import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { SessionHandle, TurnError, TurnResult } from "../../services/Session.js"
import { type OpenError, Sessions, type SessionsService } from "../../services/Sessions.js"
import { noExpiry, type Waiting } from "../../services/Waiting.js"
import type { AwaitedRequest } from "../../services/WebhookDelivery.js"
import {
  type Attempt,
  type Parked,
  RunFailure,
  type SessionPlan,
  WebhookRunner,
  type WebhookRunnerService
} from "../../services/WebhookRunner.js"
import { afterBackground } from "../shared/background/afterBackground.js"
import { progressOf, stopped } from "./progress.js"

const transientReasons: Readonly<Record<string, ReadonlyArray<string>>> = {
  ModelError: ["busy", "connection"],
  StoreError: ["unavailable", "locked", "fenced", "exists"],
  SessionError: ["closed", "already-open"]
}

export const failureOf = (error: OpenError | TurnError): RunFailure =>
  new RunFailure({
    message: error.message,
    transient: "reason" in error && (transientReasons[error._tag]?.includes(error.reason) ?? false),
    retryAfterMs: error._tag === "ModelError" ? error.retryAfterMs : undefined
  })

const awaited = ({ id, sessionId, expiresAt }: Waiting): AwaitedRequest => ({
  id,
  sessionId,
  ...(expiresAt < noExpiry && { expiresAt })
})

const parkedAt = (turn: TurnResult | undefined): Parked | undefined =>
  turn?.waiting?.length ? { waiting: turn.waiting.map(awaited) } : undefined

const finish = (
  session: SessionHandle,
  plan: SessionPlan,
  { round }: Attempt
): Effect.Effect<Parked | void, RunFailure> =>
  Effect.gen(function* () {
    let turn = yield* session.settled
    let progress = progressOf(session.log, plan, round)
    if (parkedAt(turn) === undefined && progress.kind === "unfinished") {
      // Interrupting `prompt` itself would log that a person cancelled the turn.
      const prompted = session.prompt(progress.message, { untilWaiting: true })
      turn = yield* Effect.mapError(Effect.flatMap(Effect.forkDaemon(prompted), Fiber.join), failureOf)
      progress = progressOf(session.log, plan, round)
    }
    const last = progress.kind === "completed" ? yield* Effect.mapError(afterBackground(session), failureOf) : undefined
    if (last !== undefined) [turn, progress] = [last, progressOf(session.log, plan, round)]
    if (session.status === "closed")
      return yield* new RunFailure({ message: "The session was closed.", transient: true })
    yield* Effect.mapError(session.flush, failureOf)
    if (progress.kind === "completed" && (last?.stopReason ?? "completed") === "completed") return undefined
    if (parkedAt(turn) !== undefined) return parkedAt(turn)
    if (progress.kind === "failed") return yield* progress.failure
    // The message never reached the model, as when a hook refuses it.
    return yield* stopped(
      turn === undefined || turn.stopReason === "completed" ? "blocked" : turn.stopReason,
      turn?.stopMessage
    )
  }).pipe(Effect.onInterrupt(() => session.close()))

/** The plan's session, live until it is closed: the stored one, or else a new one. */
const sessionOf = (
  sessions: SessionsService,
  plan: SessionPlan,
  { waited }: Attempt
): Effect.Effect<SessionHandle, RunFailure> => {
  const { sessionId: id, workspace, title, preset, permission, network, rules, model, answerTimeoutMs } = plan
  const choices = { workspace, title, preset, permission, network, rules, model, answerTimeout: answerTimeoutMs }
  return Effect.catchAll(sessions.revive(id), (error) => {
    if (error._tag !== "StoreError" || error.reason !== "not-found") return failureOf(error)
    if (waited) return new RunFailure({ message: "Its session was deleted while it waited.", transient: false })
    return Effect.mapError(sessions.start({ id, origin: "webhook", owner: plan.owner, ...choices }), failureOf)
  })
}

export const make = (sessions: SessionsService): WebhookRunnerService => {
  const loadedHere = new WeakSet<SessionHandle>()
  return {
    open: (plan, attempt = { round: 0, waited: false }) =>
      Effect.gen(function* () {
        const wasLive = Option.isSome(yield* sessions.get(plan.sessionId))
        const session = yield* sessionOf(sessions, plan, attempt)
        if (!wasLive) loadedHere.add(session)
        // A session that a person had open, or has given more to do, is theirs to close.
        const isDone = (): boolean =>
          session.unloadable || (session.status !== "running" && session.requests.waiting.length === 0)
        yield* Effect.addFinalizer(() => (loadedHere.has(session) && isDone() ? session.close() : Effect.void))
        yield* session.hold
        return { finish: finish(session, plan, attempt) }
      }),
    waiting: Effect.mapBoth(Effect.suspend(sessions.waiting), {
      onFailure: failureOf,
      onSuccess: (all) => all.map(awaited)
    })
  }
}

/** Runs each delivery's session on this host. */
export const layer: Layer.Layer<WebhookRunner, never, Sessions> = Layer.effect(
  WebhookRunner,
  Effect.map(Sessions.acrossOwners, make)
)
