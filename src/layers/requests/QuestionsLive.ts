import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import {
  type Answer,
  type DeferringProvider,
  type Question,
  QuestionError,
  Questions,
  type QuestionsService
} from "../../services/Questions.js"
import { RequestDesk, type RequestDeskService } from "../../services/Requests.js"
import { Session, type SessionHandle } from "../../services/Session.js"
import type { Unanswered } from "../../services/Waiting.js"

interface Registered {
  readonly provider: DeferringProvider
  /** Done when the provider's scope closes. */
  readonly withdrawn: Deferred.Deferred<void>
}

const refuse = (code: QuestionError["code"], message: string): QuestionError => new QuestionError({ code, message })

const aborted = (): QuestionError => refuse("ASK_ABORTED", "The questions were withdrawn before they were answered.")

const nobodyThere = (): QuestionError =>
  refuse("NO_PROVIDER", "Nobody is there to answer. Go on with your best judgement, and say so.")

const hasBadIntent = ({ intent, detail, options = [] }: Question): boolean =>
  intent !== undefined && (!detail?.trim() || !options.some(({ label }) => label === intent.approve))

const faultOf = (session: SessionHandle, questions: ReadonlyArray<Question>): QuestionError | undefined => {
  if (questions.length === 0) return refuse("EMPTY_QUESTIONS", "Ask at least one question.")
  if (session.status === "closed") return refuse("CALLER_NOT_LIVE", `Session ${session.id} is no longer live.`)
  if (session.parent !== undefined) {
    return refuse("DELEGATED_CALLER", "A subagent cannot ask the person. Put the question in your final answer.")
  }
  const bad = questions.find(hasBadIntent)
  return bad && refuse("BAD_INTENT", `Plan review "${bad.id}" needs a detail, and an option named as its "approve".`)
}

/** Cleans up the provider's answer: it keeps only labels that were offered, and at most one unless `multiSelect`. */
const settle = ({ id, options = [], multiSelect }: Question, given: ReadonlyArray<Answer>): Answer => {
  const answer = given.find((candidate) => candidate.id === id)
  const offered = [...new Set(answer?.selected)].filter((chosen) => options.some(({ label }) => label === chosen))
  const custom = answer?.custom?.trim() ? answer.custom : undefined
  const selected = multiSelect ? offered : offered.slice(0, custom === undefined ? 1 : 0)
  return { id, selected, ...(custom !== undefined && { custom }), ...(answer?.note?.trim() && { note: answer.note }) }
}

const refusalOf = ({ outcome, cause, waitedMs = 0 }: Unanswered): QuestionError => {
  if (cause === "expired") return QuestionError.expired(Duration.millis(waitedMs))
  if (cause !== "not-deferrable") return outcome === "cancelled" ? aborted() : nobodyThere()
  return refuse("NO_PROVIDER", "These questions cannot wait for a later answer: what asks them ends with its process.")
}

const make = (desk: RequestDeskService | undefined): QuestionsService => {
  let current: Registered | undefined

  const ask: QuestionsService["ask"] = (questions) =>
    Effect.gen(function* () {
      const session = yield* Session
      const fault = faultOf(session, questions)
      if (fault !== undefined) return yield* fault
      if (current === undefined) return yield* nobodyThere()
      const { provider, withdrawn } = current
      const answered = session.requests
        .askQuestions(questions, (id) =>
          provider === desk?.provider
            ? Effect.succeed({ outcome: "inbox" } as const)
            : Effect.raceFirst(
                Effect.suspend(() => provider({ id, sessionId: session.id, questions })),
                Effect.flatMap(Deferred.await(withdrawn), aborted)
              )
        )
        .pipe(
          Effect.catchTag("StoreError", ({ message }) => refuse("ASK_ABORTED", message)),
          Effect.flatMap((end) => (end.outcome === "answered" ? Effect.succeed(end.answers) : refusalOf(end)))
        )
      // In the session's scope, so that closing the session takes the questions off the person's screen.
      const exit = yield* Effect.acquireUseRelease(
        Effect.forkIn(Effect.interruptible(answered), session.scope),
        Fiber.await,
        Fiber.interrupt
      )
      const answers = yield* Exit.isFailure(exit) && Cause.isInterruptedOnly(exit.cause) ? aborted() : exit
      return questions.map((question) => settle(question, answers))
    })

  const provide: QuestionsService["provide"] = (provider) =>
    Effect.acquireRelease(
      Effect.flatMap(Deferred.make<void>(), (withdrawn) => {
        if (current !== undefined) return refuse("DUPLICATE_PROVIDER", "This host already has a question provider.")
        current = { provider, withdrawn }
        return Effect.succeed(withdrawn)
      }),
      (withdrawn) => {
        current = undefined
        return Deferred.succeed(withdrawn, undefined)
      }
    )

  return { ask, provide }
}

const service: Effect.Effect<QuestionsService> = Effect.map(Effect.serviceOption(RequestDesk), (desk) =>
  make(Option.getOrUndefined(desk))
)

/** Has no provider until one calls `provide`. */
export const layer: Layer.Layer<Questions> = Layer.effect(Questions, service)

/** With this provider for the host's whole life. It may defer. */
export const layerWith = (provider: DeferringProvider): Layer.Layer<Questions> =>
  Layer.scoped(
    Questions,
    Effect.tap(service, (questions) =>
      Effect.orDie(Effect.provideService(Questions.provide(provider), Questions, questions))
    )
  )
