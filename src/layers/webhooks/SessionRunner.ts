import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { type ModelError, Models } from "../../services/Models.js"
import { Presets } from "../../services/Presets.js"
import type { SessionHandle, TurnError, TurnResult } from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import type { StoreError } from "../../services/SessionStore.js"
import type { FullSessionsService, OpenError, Sessions } from "../../services/Sessions.js"
import { Settings } from "../../services/Settings.js"
import { Delivered } from "../../services/turnDelivery.js"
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
import { servedSessions } from "../shared/log/servedSessions.js"
import type { Options } from "./options.js"
import { type Progress, progressOf, stopped } from "./progress.js"

/** What a new session on this preset would get. Undefined if that cannot be told. */
const defaultFor = (preset: string): Effect.Effect<string | undefined> =>
  Effect.gen(function* () {
    const { model } = yield* (yield* Effect.serviceOptional(Presets)).resolve(preset)
    return model ?? (yield* Effect.serviceOptional(Models)).defaultModel
  }).pipe(Effect.option, Effect.map(Option.getOrUndefined))

/**
 * On a retry, switches to the model that is configured now, if no model has ever answered in this session and no person
 * has chosen one since.
 */
const correctModel = (session: SessionHandle, plan: SessionPlan): Effect.Effect<void, ModelError | StoreError> =>
  Effect.gen(function* () {
    const last = session.log.findLast(({ type }) => type === "turn/end" || type === "model/selected")
    if (last?.type !== "turn/end" || session.log.some(is("assistant/message"))) return
    const model = plan.model ?? (yield* defaultFor(session.preset))
    if (model !== undefined && model !== session.model) yield* session.setModel(model)
  })

const transientReasons: Readonly<Record<string, ReadonlyArray<string>>> = {
  ModelError: ["busy", "connection"],
  StoreError: ["unavailable", "locked", "fenced", "exists"],
  SessionError: ["closed", "already-open"]
}

export const failureOf = (error: OpenError | TurnError): RunFailure =>
  new RunFailure({
    message: error.message,
    transient: "reason" in error && (transientReasons[error._tag]?.includes(error.reason) ?? false),
    retryAfterMs: error._tag === "ModelError" ? error.retryAfterMs : undefined,
    ...(error._tag === "ModelError" && { inModel: true })
  })

const awaited = ({ id, sessionId, expiresAt }: Waiting): AwaitedRequest => ({
  id,
  sessionId,
  ...(expiresAt < noExpiry && { expiresAt })
})

const parkedAt = (turn: TurnResult | undefined): Parked | undefined =>
  turn?.waiting?.length ? { waiting: turn.waiting.map(awaited) } : undefined

/** Logs a delivery for the session's tools. In a thread, each one runs with the permissions that its rule gives now. */
const introduce = (
  session: SessionHandle,
  plan: SessionPlan,
  { delivery }: Attempt
): Effect.Effect<void, OpenError> => {
  const { permission, network, rules, model, thread } = plan
  return Effect.gen(function* () {
    if (thread !== undefined) yield* session.setPermissions({ permission, network, rules })
    if (thread !== undefined && model !== undefined) yield* session.setModel(model)
    if (delivery !== undefined) yield* session.append(Delivered, delivery)
  })
}

const finish = (
  session: SessionHandle,
  plan: SessionPlan,
  attempt: Attempt
): Effect.Effect<Parked | void, RunFailure> =>
  Effect.gen(function* () {
    const look = (): Progress => progressOf(session.log, plan, attempt.round)
    const withBackground = (ended: TurnResult | undefined): Effect.Effect<TurnResult | undefined, TurnError> => {
      const progress = look()
      return progress.kind === "completed" && progress.takenOver
        ? Effect.succeed(undefined)
        : progress.kind === "completed"
          ? Effect.map(afterBackground(session), (last) => last ?? (parkedAt(ended) && ended))
          : Effect.succeed(ended)
    }

    let turn = yield* Effect.flatMap(session.settled, withBackground)
    const before = look()
    if (parkedAt(turn) === undefined && before.kind === "unfinished") {
      if (before.first) yield* introduce(session, plan, attempt)
      else if (attempt.round > 0) yield* correctModel(session, plan)
      // Interrupting `prompt` itself would log that a person cancelled the turn.
      const prompted = yield* Effect.forkDaemon(session.prompt(before.message, { untilWaiting: true }))
      turn = yield* Effect.flatMap(Fiber.join(prompted), withBackground)
    }
    if (session.status === "closed")
      return yield* new RunFailure({ message: "The session was closed.", transient: true })
    yield* session.flush
    if (parkedAt(turn) !== undefined) return parkedAt(turn)
    const progress = look()
    if (progress.kind === "failed") return yield* progress.failure
    const reason = turn?.stopReason ?? "completed"
    if (progress.kind === "completed" && reason === "completed") return undefined
    // The run did not complete, and none of its turns gives the reason, as when a hook refused its message.
    return yield* stopped(reason === "completed" ? "blocked" : reason, turn?.stopMessage)
  }).pipe(Effect.mapError((error) => (error._tag === "RunFailure" ? error : failureOf(error))))

/** The plan's session, live until it is closed: the stored one, or else a new one. */
const sessionOf = (
  sessions: FullSessionsService,
  plan: SessionPlan,
  existed: boolean
): Effect.Effect<SessionHandle, RunFailure> => {
  const { sessionId: id, workspace, title, preset, permission, allowDomains, rules, model, answerTimeoutMs } = plan
  const network = allowDomains === undefined ? plan.network : undefined
  const choices = {
    workspace,
    title,
    preset,
    permission,
    network,
    allowDomains,
    rules,
    model,
    answerTimeout: answerTimeoutMs
  }
  return Effect.catchAll(sessions.revive(id), (error) => {
    if (error._tag !== "StoreError" || error.reason !== "not-found") return failureOf(error)
    // A new session would do again whatever the deleted one had done.
    if (existed) return new RunFailure({ message: "Its session was deleted before it finished.", transient: false })
    return Effect.mapError(sessions.start({ id, origin: "webhook", owner: plan.owner, ...choices }), failureOf)
  })
}

export interface RunnerOptions extends Pick<Options, "drain"> {
  /** The store may be in memory. Then a session that is gone after a restart was not deleted, and starts again. */
  readonly mayForget?: boolean | undefined
}

export const make = (
  sessions: FullSessionsService,
  { drain = 0, mayForget = false }: RunnerOptions = {}
): WebhookRunnerService => {
  const loadedHere = new WeakSet<SessionHandle>()
  return {
    open: (plan, attempt = { round: 0, waited: false }) =>
      Effect.gen(function* () {
        const wasLive = Option.isSome(yield* sessions.get(plan.sessionId))
        const session = yield* sessionOf(sessions, plan, attempt.waited || (attempt.opened === true && !mayForget))
        if (!wasLive) loadedHere.add(session)
        // A session that a person had open, or has given more to do, is theirs to close.
        const isDone = (): boolean =>
          session.unloadable || (session.status !== "running" && session.requests.waiting.length === 0)
        yield* Effect.addFinalizer(() => (loadedHere.has(session) && isDone() ? session.close() : Effect.void))
        yield* session.hold
        const leave = Effect.zipRight(session.drain(drain), session.close())
        return { finish: Effect.onInterrupt(finish(session, plan, attempt), () => leave) }
      }),
    waiting: Effect.mapBoth(Effect.suspend(sessions.waiting), {
      onFailure: failureOf,
      onSuccess: (all) => all.map(awaited)
    })
  }
}

/** Runs each delivery's session on this host. */
export const layerWith = (options: Pick<Options, "drain">): Layer.Layer<WebhookRunner, never, Sessions | Settings> =>
  Layer.effect(
    WebhookRunner,
    Effect.zipWith(servedSessions, Settings, (sessions, { home }) =>
      make(sessions, { ...options, mayForget: home === undefined })
    )
  )
