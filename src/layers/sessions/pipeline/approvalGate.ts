import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ApprovalAnswer, type ApprovalRequest } from "../../../services/Approval.js"
import type { JsonObject } from "../../../services/Message.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { describeCause } from "../../shared/text/describeError.js"
import { callListener } from "../emit.js"
import { applySandboxAnswer } from "../sandbox/escalations.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"

/** `arguments` are those that a listener's allow put in place of the request's. */
export type Decision = ApprovalAnswer & { readonly arguments?: JsonObject | undefined }

const isAnswer = Schema.is(ApprovalAnswer)

const askListeners = Effect.fnUntraced(function* (runtime: SessionRuntime, input: ApprovalRequest) {
  const point = "approval/request"
  let allowed: Decision | undefined
  for (const listener of runtime.composition.listeners(point)) {
    const answer = yield* callListener(runtime, { point, listener, input }, (feedback) => ({
      outcome: "rejected",
      feedback
    }))
    if (answer?.outcome === "rejected") return answer
    if (answer?.outcome === "allowed-once") {
      allowed = { outcome: "allowed-once", arguments: answer.arguments ?? allowed?.arguments }
    }
  }
  return input.cause === "rule" || input.cause === "access" ? allowed : undefined
})

const hostSite = { level: "host", realms: {}, origin: { preset: undefined, directory: undefined } } as const

const askPerson = (runtime: SessionRuntime, request: ApprovalRequest): Effect.Effect<Decision> =>
  runtime.composition
    .run(
      hostSite,
      Effect.suspend(() => runtime.host.approval.answer(request))
    )
    .pipe(
      Effect.map((answer): Decision =>
        isAnswer(answer) ? { ...answer, arguments: undefined } : { outcome: "unavailable" }
      ),
      Effect.catchAllCause((cause) =>
        Effect.as(runtime.notify({ level: "warning", text: `The approval answerer failed: ${describeCause(cause)}` }), {
          outcome: "unavailable"
        } as const)
      )
    )

/** Logs the `approval/asked` and `approval/decided` pair, which always closes inside the turn. */
export const requestApproval = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  question: Omit<ApprovalRequest, "id" | "sessionId">
): Effect.Effect<Decision, StoreError> =>
  Effect.suspend(() => {
    const { log, handle } = runtime
    const id = crypto.randomUUID()
    const request: ApprovalRequest = { id, sessionId: handle.id, ...question }
    const cancelled: Decision = { outcome: "cancelled" }

    const decide = (decision: Decision): Decision => {
      // The turn's end has closed the pair, and a late answer counts for nothing.
      if (!log.state.openApprovals.has(id)) return cancelled
      const feedback = decision.outcome === "rejected" ? decision.feedback : undefined
      log.append("approval/decided", { id, outcome: decision.outcome, ...(feedback !== undefined && { feedback }) })
      if (decision.outcome === "allowed-once" && decision.grant === true && request.grant !== undefined) {
        log.append("permission/grant", { rules: request.grant })
      }
      return decision
    }

    const answered = Effect.suspend((): Effect.Effect<Decision> => {
      if (handle.permissions.approval === "never") return Effect.succeed({ outcome: "rejected" })
      const asked = Effect.flatMap(askListeners(runtime, request), (decision) =>
        decision === undefined ? askPerson(runtime, request) : Effect.succeed(decision)
      )
      return Effect.raceFirst(asked, Effect.as(Deferred.await(turn.over), cancelled))
    })

    if (runtime.turn !== turn) return Effect.succeed(cancelled)
    const { preview: _preview, ...logged } = question
    log.append("approval/asked", { id, ...logged })
    return log.flush().pipe(
      Effect.zipRight(answered),
      Effect.map(decide),
      Effect.tap((decision) => applySandboxAnswer(runtime, request, decision)),
      Effect.onError(() => Effect.sync(() => decide(cancelled)))
    )
  })
