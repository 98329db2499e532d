import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Session } from "./Session.js"

export const Question = Schema.Struct({
  id: Schema.String,
  question: Schema.String,
  header: Schema.optional(Schema.String),
  /** Longer text to read before answering, such as a plan. */
  detail: Schema.optional(Schema.String),
  options: Schema.optional(
    Schema.Array(Schema.Struct({ label: Schema.String, description: Schema.optional(Schema.String) }))
  ),
  multiSelect: Schema.optional(Schema.Boolean),
  /** `approve` is the label of the option that accepts the plan in `detail`. */
  intent: Schema.optional(Schema.Struct({ kind: Schema.Literal("plan-review"), approve: Schema.String }))
})
export type Question = typeof Question.Type

/** A skipped question has nothing selected. `custom` replaces a single selection and adds to a multiple one. */
export const Answer = Schema.Struct({
  id: Schema.String,
  selected: Schema.Array(Schema.String),
  custom: Schema.optional(Schema.String)
})
export type Answer = typeof Answer.Type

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
}> {}

export interface QuestionRequest {
  readonly sessionId: string
  readonly questions: ReadonlyArray<Question>
}

/** Shows questions to a person. It is interrupted when the asker stops waiting. */
export type QuestionProvider = (request: QuestionRequest) => Effect.Effect<ReadonlyArray<Answer>, QuestionError>

export interface QuestionsService {
  /** One answer for each question, in order. */
  readonly ask: (questions: ReadonlyArray<Question>) => Effect.Effect<ReadonlyArray<Answer>, QuestionError, Session>
  /** Becomes the host's one provider until the scope closes. */
  readonly provide: (provider: QuestionProvider) => Effect.Effect<void, QuestionError, Scope.Scope>
}

export class Questions extends Context.Tag("bridle/host/Questions")<Questions, QuestionsService>() {}
