import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { ApprovalAnswer, ApprovalRequest, Deferral } from "../../../services/Approval.js"
import type { Answer, Question } from "../../../services/Question.js"
import type { RequestAnswer, RequestError, RequestsService, ToInbox } from "../../../services/Requests.js"
import type { RunAnswer, RunRequest } from "../../../services/RunRequest.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { QuestionsAnswer, type Resolution, type Unanswered, type Waiting } from "../../../services/Waiting.js"
import { resolutionOf } from "../../shared/log/lookBack.js"
import { asDecision, requestApproval } from "../pipeline/approvalGate.js"
import { applySandboxAnswer } from "../sandbox/escalations.js"
import type { SessionRuntime } from "../SessionRuntime.js"

const unanswered = (resolution: Resolution): Unanswered =>
  resolution.outcome === "cancelled" || resolution.outcome === "unavailable" ? resolution : { outcome: "cancelled" }

const readAnswers = Schema.decodeUnknownOption(QuestionsAnswer)

/** What plugins and programs can do with a session's requests. */
export class SessionRequests implements RequestsService {
  readonly #runtime: SessionRuntime

  constructor(runtime: SessionRuntime) {
    this.#runtime = runtime
  }

  get waiting(): ReadonlyArray<Waiting> {
    return this.#runtime.requests.listed
  }

  answer(id: string, answer: RequestAnswer): Effect.Effect<void, RequestError | StoreError> {
    return this.#runtime.requests.answer(id, answer)
  }

  /** Runs `ask` for the current call. A call can wait in the log if it is the model's, and its tool is resumable. */
  #fromCall<A, E>(
    ask: (callId: string | undefined, durable: boolean) => Effect.Effect<A, E>
  ): Effect.Effect<A, E | StoreError> {
    const { log, composition } = this.#runtime
    return Effect.flatMap(Effect.serviceOption(ToolCall), (toolCall) => {
      const callId = Option.getOrUndefined(toolCall)?.callId
      const call = callId === undefined ? undefined : log.state.openCalls.get(callId)
      if (callId === undefined || call === undefined) return ask(undefined, false)
      const alone = !log.state.pending.requests.some((open) => open.callId === callId)
      const durable = alone && call.caller === undefined && composition.tool(call.name)?.value.resumable === true
      // Once answered, the tool is no longer safe to run again. So its start is stored before it goes on.
      const goOn = Effect.suspend(() => {
        if (log.state.openCalls.get(callId)?.stage !== "paused") return Effect.void
        log.append("tool/start", { callId })
        return log.sync()
      })
      return Effect.zipLeft(ask(callId, durable), goOn)
    })
  }

  /** For a tool that is run again after a wait: the logged answer, if it asks the same questions as before. */
  #replayed(callId: string | undefined, questions: ReadonlyArray<Question>): Resolution | undefined {
    const { turn, log } = this.#runtime
    const earlier = callId === undefined ? undefined : turn?.replays?.get(callId)?.shift()
    const same = earlier !== undefined && JSON.stringify(earlier.questions) === JSON.stringify(questions)
    return same ? resolutionOf(log.events, earlier.id) : undefined
  }

  askQuestions<E>(
    questions: ReadonlyArray<Question>,
    ask: (id: string) => Effect.Effect<ReadonlyArray<Answer> | Deferral | ToInbox, E>
  ): Effect.Effect<QuestionsAnswer | Unanswered, E | StoreError> {
    const { log, requests } = this.#runtime
    const resolved = this.#fromCall((callId, durable) => {
      const replayed = this.#replayed(callId, questions)
      if (replayed !== undefined) return Effect.succeed(replayed)
      const id = crypto.randomUUID()
      return requests.ask({
        id,
        durable,
        open: () => log.append("request/opened", { id, kind: "questions", questions, callId }),
        ask: Effect.map(ask(id), (given) =>
          "outcome" in given
            ? given
            : Option.getOrElse(
                readAnswers({ outcome: "answered", answers: given }),
                () => ({ outcome: "unavailable" }) as const
              )
        )
      })
    })
    return Effect.map(resolved, (resolution) =>
      resolution.outcome === "answered" ? resolution : unanswered(resolution)
    )
  }

  relay({ sessionId, ...request }: ApprovalRequest): Effect.Effect<ApprovalAnswer, StoreError> {
    const answered = this.#fromCall((callId, durable) => {
      const logged = resolutionOf(this.#runtime.log.events, request.id)
      if (logged !== undefined) return Effect.succeed(asDecision(logged))
      const subagent = request.subagent ?? { sessionId }
      return requestApproval(this.#runtime, { ...request, subagent, callId: callId ?? request.callId }, { durable })
    })
    return Effect.tap(answered, (answer) => applySandboxAnswer(this.#runtime, request, answer))
  }

  offerRun(
    request: RunRequest,
    timeout: Duration.Duration
  ): Effect.Effect<Effect.Effect<RunAnswer | Unanswered>, never, Scope.Scope> {
    const { log, requests } = this.#runtime
    const id = request.requestId
    const open = Effect.suspend(() => {
      log.append("request/opened", { id, kind: "run", request })
      requests.park(id, { durable: false, deferred: false }, timeout)
      return Effect.ignore(log.flush())
    })
    const answer = Effect.map(requests.resolution(id), (resolution) =>
      resolution.outcome === "approved" || resolution.outcome === "rejected" ? resolution : unanswered(resolution)
    )
    return Effect.as(
      Effect.acquireRelease(open, () => Effect.sync(() => requests.withdraw(id))),
      answer
    )
  }
}
