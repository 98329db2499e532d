import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { ApprovalAnswer, type ApprovalRequest, type Deferral } from "../../../services/Approval.js"
import type { JsonObject } from "../../../services/Message.js"
import type { ToInbox } from "../../../services/Requests.js"
import { describeCause } from "../../shared/text/describeError.js"
import { callListener } from "../emit.js"
import type { SessionRuntime } from "../SessionRuntime.js"

/** If a listener allowed the call with changed arguments, `arguments` has them. */
export type Decision = ApprovalAnswer & { readonly arguments?: JsonObject | undefined }

const readAnswer = Schema.decodeUnknownOption(ApprovalAnswer)

const isDeferral = (answer: unknown): answer is Deferral =>
  Predicate.hasProperty(answer, "outcome") && answer.outcome === "deferred"

/**
 * Asks the `approval/request` listeners. Any may refuse. An allow counts only if a rule or `access` caused the request.
 */
export const askListeners: (runtime: SessionRuntime, request: ApprovalRequest) => Effect.Effect<Decision | undefined> =
  Effect.fnUntraced(function* (runtime: SessionRuntime, input: ApprovalRequest) {
    const point = "approval/request"
    let allowed: Decision | undefined
    for (const listener of runtime.composition.listeners(point)) {
      const answer = yield* callListener(runtime, { point, listener, input }, (feedback) => ({
        outcome: "rejected",
        feedback
      }))
      if (answer?.outcome === "rejected") return { outcome: "rejected", feedback: answer.feedback }
      if (answer?.outcome === "allowed-once") {
        allowed = { outcome: "allowed-once", arguments: answer.arguments ?? allowed?.arguments }
      }
    }
    return input.cause === "rule" || input.cause === "access" ? allowed : undefined
  })

const hostSite = { level: "host", realms: {}, origin: { preset: undefined, directory: undefined } } as const

const unavailable = { outcome: "unavailable" } as const

/** Asks the host's answerer. A subagent whose parent relays its requests defers instead. */
export const askPerson = (
  runtime: SessionRuntime,
  request: ApprovalRequest
): Effect.Effect<ApprovalAnswer | Deferral | ToInbox> =>
  Effect.suspend((): Effect.Effect<ApprovalAnswer | Deferral | ToInbox> => {
    const { approval, desk } = runtime.host
    if (isRelayed(runtime)) return Effect.succeed({ outcome: "deferred" })
    if (approval.answer === desk?.answerer) return Effect.succeed({ outcome: "inbox" })
    return runtime.composition
      .run(
        hostSite,
        Effect.suspend(() => approval.answer(request))
      )
      .pipe(
        Effect.map((answer: unknown) => {
          const read = readAnswer(answer)
          return read._tag === "Some" ? read.value : isDeferral(answer) ? answer : unavailable
        }),
        Effect.catchAllCause((cause) => {
          const text = `The approval answerer failed: ${describeCause(cause)}`
          return Effect.as(runtime.notify({ level: "warning", text }), unavailable)
        })
      )
  })

/** Whether this is a subagent whose requests go to its parent, which asks the person. */
export const isRelayed = ({ handle, log }: SessionRuntime): boolean =>
  handle.parent !== undefined && log.state.delegated?.approval === "defer"
