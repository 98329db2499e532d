import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { toContent, type UserMessage, userMessage } from "../../services/Message.js"
import type { SessionHandle, StopReason, TurnError } from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import { type OpenError, Sessions, type SessionsService } from "../../services/Sessions.js"
import { RunFailure, type SessionPlan, WebhookRunner, type WebhookRunnerService } from "../../services/WebhookRunner.js"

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

const stops: Readonly<Record<Exclude<StopReason, "completed">, string>> = {
  aborted: "The turn was cancelled.",
  blocked: "The turn was blocked.",
  "max-steps": "The turn reached the step limit (limits.maxSteps).",
  "max-tokens": "The model's reply reached the output limit (limits.maxOutputTokens).",
  "token-budget": "The turn used up its tokens (limits.tokenBudget)."
}

const goOn =
  "Go on with the task above from where it stopped. Do not repeat what is done. A tool call whose outcome is " +
  "unknown may or may not have happened, so check before you make it again."

/** The log alone says how far an earlier try got, since that is all that a crash leaves. */
const nextMessage = ({ log }: SessionHandle, { sessionId, prompt, origin }: SessionPlan): UserMessage | undefined => {
  const id = `${sessionId}-prompt`
  const source = { kind: "webhook", ...origin }
  const sent = log.findIndex(
    (event) => is(event, "user/message") && (event.data.id === id || event.data.source.kind === source.kind)
  )
  if (sent === -1) return { id, role: "user", content: toContent(prompt), source }
  const ends = log.slice(sent).flatMap((event) => (is(event, "turn/end") ? [event.data.reason.kind] : []))
  if (ends.includes("completed")) return undefined
  const cut = ends.at(-1) === "interrupted" || ends.at(-1) === "aborted"
  const what = cut
    ? "This session was interrupted, and has been resumed."
    : "The last turn was interrupted by a fault or a limit."
  return userMessage(`${what} ${goOn}`, { ...source, form: "notice" })
}

export const finish = (session: SessionHandle, plan: SessionPlan): Effect.Effect<void, RunFailure> =>
  Effect.gen(function* () {
    yield* session.idle
    const message = nextMessage(session, plan)
    if (message === undefined) return yield* Effect.mapError(session.flush, failureOf)
    // Interrupting `prompt` itself would log that a person cancelled the turn.
    const { stopReason, stopMessage } = yield* Effect.acquireUseRelease(
      Effect.fork(Effect.interruptible(session.prompt(message))),
      (turn) => Effect.mapError(Fiber.join(turn), failureOf),
      (turn) => (turn.unsafePoll() === null ? session.cancel({ cause: "disposed", keepInbox: true }) : Effect.void)
    )
    if (stopReason === "completed") return
    const headline = stopReason === "token-budget" && stopMessage ? "" : stops[stopReason]
    return yield* new RunFailure({ message: `${headline} ${stopMessage ?? ""}`.trim(), transient: false })
  })

/** The plan's session, live until it is closed: the stored one, or else a new one. */
export const sessionOf = (sessions: SessionsService, plan: SessionPlan): Effect.Effect<SessionHandle, RunFailure> => {
  const { sessionId: id, workspace, title, preset, permission, network, rules, model } = plan
  return sessions.revive(id).pipe(
    Effect.catchIf(
      (error) => error._tag === "StoreError" && error.reason === "not-found",
      () => sessions.start({ id, origin: "webhook", workspace, title, preset, permission, network, rules, model })
    ),
    Effect.mapError(failureOf)
  )
}

export const make = (sessions: SessionsService): WebhookRunnerService => ({
  open: (plan) =>
    Effect.gen(function* () {
      const wasLive = Option.isSome(yield* sessions.get(plan.sessionId))
      const session = yield* sessionOf(sessions, plan)
      // A session that a person had open, or has given more to do, is theirs to close.
      yield* Effect.addFinalizer(() => (wasLive || session.status === "running" ? Effect.void : session.close()))
      yield* session.hold
      return { finish: finish(session, plan) }
    })
})

/** Runs each delivery's session on this host. */
export const layer: Layer.Layer<WebhookRunner, never, Sessions> = Layer.effect(
  WebhookRunner,
  Effect.map(Sessions.acrossOwners, make)
)
