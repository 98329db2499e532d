import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { ApprovalAnswer, ApprovalRequest, ApprovalService, Deferral } from "./Approval.js"
import type { Answer, Question } from "./Question.js"
import type { RunAnswer, RunRequest } from "./RunRequest.js"
import type { StoreError } from "./SessionStore.js"
import type { QuestionsAnswer, Resolution, Unanswered, Waiting } from "./Waiting.js"

/** What a person can say to a request. Questions take their list of answers. */
export type RequestAnswer = ApprovalAnswer | ReadonlyArray<Answer> | QuestionsAnswer | RunAnswer

export class RequestError extends Data.TaggedError("RequestError")<{
  /** `closed`: it was answered, or ended, before this answer came. `wrong-kind`: this is no answer to it. */
  readonly reason: "not-found" | "closed" | "wrong-kind"
  readonly requestId: string
  /** For `closed`, what came first. */
  readonly winner?: Resolution | undefined
  readonly message: string
}> {}

/** Leaves a request in the host's inbox until it is answered there or expires. Callers of `prompt` go on waiting. */
export interface ToInbox {
  readonly outcome: "inbox"
}

/** A session's requests to a person. Each is logged, and the first answer wins. */
export interface RequestsService {
  /** Oldest first. */
  readonly waiting: ReadonlyArray<Waiting>
  /** Stores an answer and lets the turn go on. Unlike `session.answer`, it does not wait for the turn. */
  answer(id: string, answer: RequestAnswer): Effect.Effect<void, RequestError | StoreError>
  /** Logs the questions, and puts them to `ask`. Plugins use `Questions`, which checks them and finds the person. */
  askQuestions<E>(
    questions: ReadonlyArray<Question>,
    ask: (id: string) => Effect.Effect<ReadonlyArray<Answer> | Deferral | ToInbox, E>
  ): Effect.Effect<QuestionsAnswer | Unanswered, E | StoreError>
  /**
   * From a tool, puts a subagent's request to this session's person. A `resumable` tool that asks again after a
   * restart gets the answer that was logged.
   */
  relay(request: ApprovalRequest): Effect.Effect<ApprovalAnswer, StoreError>
  /** Opens a request that is withdrawn when the scope closes, and gives the effect that waits for its end. */
  offerRun(
    request: RunRequest,
    timeout: Duration.Duration
  ): Effect.Effect<Effect.Effect<RunAnswer | Unanswered>, never, Scope.Scope>
}

/** The requests of the session that a plugin is running for. The same as `session.requests`. */
export class Requests extends Context.Tag("bridle/session/core/Requests")<Requests, RequestsService>() {}

/** The requests of a host's loaded sessions that wait for a person, and not for an answerer. */
export interface LoadedRequests {
  readonly waiting: ReadonlyArray<Waiting>
  /** False unless this is the first answer to one of them. */
  answer(sessionId: string, id: string, answer: RequestAnswer): Effect.Effect<boolean>
}

export interface RequestDeskService {
  /** How long a request waits, unless its session says otherwise. */
  readonly timeout: Duration.Duration
  /** While this is the host's answerer, approvals go to the inbox without calling it, so that no fiber waits. */
  readonly answerer: ApprovalService["answer"]
  /** Like `answerer`, for the host's question provider. */
  readonly provider: unknown
  /** The host calls this once, as it starts. */
  readonly connect: (requests: LoadedRequests) => void
}

/** Present on a host that has an inbox, where people answer in their own time. */
export class RequestDesk extends Context.Tag("bridle/host/RequestDesk")<RequestDesk, RequestDeskService>() {}
