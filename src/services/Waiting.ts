import * as Schema from "effect/Schema"
import { ApprovalAnswer, ApprovalRequest } from "./Approval.js"
import { Answer, Question } from "./Question.js"
import { RunAnswer, RunRequest } from "./RunRequest.js"

/** The `expiresAt` of a request that waits for as long as it takes. Finite, so that it can be sent as JSON. */
export const noExpiry: number = Number.MAX_SAFE_INTEGER

/** Times are epoch milliseconds. An `id` is unique in its session. */
const waiting = { id: Schema.String, sessionId: Schema.String, askedAt: Schema.Number, expiresAt: Schema.Number }

/** Something that a person has to answer. */
export const Waiting = Schema.Union(
  Schema.Struct({ kind: Schema.Literal("approval"), ...waiting, request: ApprovalRequest }),
  Schema.Struct({ kind: Schema.Literal("questions"), ...waiting, questions: Schema.Array(Question) }),
  /** A run of a package that has a client half. Its source is among the session's plugins. */
  Schema.Struct({ kind: Schema.Literal("run"), ...waiting, request: RunRequest })
).annotations({ identifier: "Waiting" })
export type Waiting = typeof Waiting.Type

/** Oldest first, and of two with one id the first that was given. */
export const mergeWaiting = (all: ReadonlyArray<Waiting>): Array<Waiting> =>
  [...new Map(all.toReversed().map((waiting) => [`${waiting.sessionId} ${waiting.id}`, waiting])).values()]
    .reverse()
    .sort((a, b) => a.askedAt - b.askedAt)

export const QuestionsAnswer = Schema.Struct({ outcome: Schema.Literal("answered"), answers: Schema.Array(Answer) })
export type QuestionsAnswer = typeof QuestionsAnswer.Type

/**
 * Why work was cut short, or a request closed with no answer. `user`, `parent` and `hook` stopped the turn. `error` is
 * a fault in it. `withdrawn`: a plugin gave up its own call.
 * `fork`: it belongs to the session that this one was copied from. `not-deferrable`: the answerer
 * deferred something that cannot outlast its process.
 */
export const Interruption = Schema.Literal(
  "user",
  "parent",
  "hook",
  "withdrawn",
  "error",
  "shutdown",
  "crash",
  "fork",
  "expired",
  "not-deferrable"
)
export type Interruption = typeof Interruption.Type

export const Unanswered = Schema.Struct({
  outcome: Schema.Literal("cancelled", "unavailable"),
  cause: Schema.optional(Interruption),
  /** For questions that expired, how long they were open. */
  waitedMs: Schema.optional(Schema.Number)
})
export type Unanswered = typeof Unanswered.Type

/** How a request ended: with the answer that won, or with none. */
export const Resolution = Schema.Union(Unanswered, ApprovalAnswer, QuestionsAnswer, RunAnswer)
export type Resolution = typeof Resolution.Type
