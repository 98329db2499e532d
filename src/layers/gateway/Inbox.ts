import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { Approval, type ApprovalAnswer } from "../../services/Approval.js"
import { type Answer, QuestionError, type QuestionProvider } from "../../services/Questions.js"
import type { Waiting } from "../../services/SessionOperations.js"
import { expiry } from "./describe.js"

export interface Options {
  /** How long a request waits for a person. Fifteen minutes by default. */
  readonly answerTimeout?: Duration.DurationInput | undefined
}

type Times = Pick<Waiting, "askedAt" | "expiresAt">

/** The requests of one kind that wait for an answer. */
export interface InboxTray<A> {
  readonly waiting: ReadonlyArray<Waiting>
  /** False unless this is the first answer. */
  answer(sessionId: string, id: string, answer: A): Effect.Effect<boolean>
}

class Tray<A> implements InboxTray<A> {
  readonly #entries = new Set<{ readonly item: Waiting; readonly answer: Deferred.Deferred<A> }>()

  constructor(private readonly timeout: Duration.Duration) {}

  get waiting(): Array<Waiting> {
    return [...this.#entries].map(({ item }) => item)
  }

  /** `None` if nobody answers in time. */
  ask(describe: (times: Times) => Waiting): Effect.Effect<Option.Option<A>> {
    return Effect.acquireUseRelease(
      Effect.zipWith(Clock.currentTimeMillis, Deferred.make<A>(), (askedAt, answer) => {
        const entry = { item: describe({ askedAt, expiresAt: expiry(askedAt, this.timeout) }), answer }
        this.#entries.add(entry)
        return entry
      }),
      ({ answer }) => Effect.timeoutOption(Deferred.await(answer), this.timeout),
      (entry) => Effect.sync(() => this.#entries.delete(entry))
    )
  }

  answer(sessionId: string, id: string, answer: A): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      const entry = [...this.#entries].find(({ item }) => item.id === id && item.sessionId === sessionId)
      if (entry === undefined) return Effect.succeed(false)
      this.#entries.delete(entry)
      return Deferred.succeed(entry.answer, answer)
    })
  }
}

export interface InboxService {
  readonly timeout: Duration.Duration
  readonly approvals: InboxTray<ApprovalAnswer>
  readonly questions: InboxTray<ReadonlyArray<Answer>>
  readonly askQuestions: QuestionProvider
}

/** Where this host's approvals and questions wait for a person. */
export class Inbox extends Context.Tag("bridle/host/Inbox")<Inbox, InboxService>() {}

/** For a host's `overrides`. A request that nobody answers expires as `unavailable`. */
export const layer = ({ answerTimeout = "15 minutes" }: Options = {}): Layer.Layer<Inbox | Approval> =>
  Layer.syncContext(() => {
    const timeout = Duration.decode(answerTimeout)
    const approvals = new Tray<ApprovalAnswer>(timeout)
    const questions = new Tray<ReadonlyArray<Answer>>(timeout)
    const unanswered = (): QuestionError =>
      new QuestionError({
        code: "NO_PROVIDER",
        message: `The person is unavailable: nobody answered in ${Duration.format(timeout)}. Go on with your best judgement, and say so.`
      })

    const askQuestions: QuestionProvider = (request) =>
      questions
        .ask((times) => ({ kind: "questions", id: crypto.randomUUID(), ...request, ...times }))
        .pipe(Effect.flatMap(Option.match({ onNone: unanswered, onSome: Effect.succeed })))

    return Context.make(Inbox, { timeout, approvals, questions, askQuestions }).pipe(
      Context.add(Approval, {
        answer: (request) =>
          approvals
            .ask((times) => ({ kind: "approval", id: request.id, sessionId: request.sessionId, request, ...times }))
            .pipe(Effect.map(Option.getOrElse((): ApprovalAnswer => ({ outcome: "unavailable" }))))
      })
    )
  })
