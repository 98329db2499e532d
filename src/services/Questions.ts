import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Deferral } from "./Approval.js"
import type { Answer, Question } from "./Question.js"
import type { Session } from "./Session.js"

export { Answer, Question } from "./Question.js"

export class QuestionError extends Data.TaggedError("QuestionError")<{
  readonly code:
    | "ASK_ABORTED"
    | "EMPTY_QUESTIONS"
    | "CALLER_NOT_LIVE"
    | "DELEGATED_CALLER"
    | "BAD_INTENT"
    | "NO_PROVIDER"
    | "DUPLICATE_PROVIDER"
  readonly message: string
}> {
  static expired(after: Duration.Duration): QuestionError {
    const message = `The person is unavailable: nobody answered in ${Duration.format(after)}. Go on with your best judgement, and say so.`
    return new QuestionError({ code: "NO_PROVIDER", message })
  }
}

export interface QuestionRequest {
  /** What `session.answer` takes. */
  readonly id?: string | undefined
  readonly sessionId: string
  readonly questions: ReadonlyArray<Question>
}

/** Shows questions to a person. It is interrupted when the asker stops waiting. */
export type QuestionProvider = (request: QuestionRequest) => Effect.Effect<ReadonlyArray<Answer>, QuestionError>

/** A provider that may also leave the questions open, for `session.answer`. */
export type DeferringProvider = (
  request: QuestionRequest
) => Effect.Effect<ReadonlyArray<Answer> | Deferral, QuestionError>

export interface QuestionsService {
  /** One answer for each question, in order. */
  readonly ask: (questions: ReadonlyArray<Question>) => Effect.Effect<ReadonlyArray<Answer>, QuestionError, Session>
  /** Becomes the host's one provider until the scope closes. */
  readonly provide: (provider: QuestionProvider) => Effect.Effect<void, QuestionError, Scope.Scope>
}

export class Questions extends Context.Tag("bridle/host/Questions")<Questions, QuestionsService>() {
  /** Like the service's `provide`, for a provider that may defer. */
  static readonly provide = (
    provider: DeferringProvider
  ): Effect.Effect<void, QuestionError, Questions | Scope.Scope> =>
    // The interface keeps its narrower type, since teams implement it. The live service checks what a provider gives.
    Effect.flatMap(Questions, (questions) => questions.provide(provider as QuestionProvider))
}
