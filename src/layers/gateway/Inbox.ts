import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { Approval, type ApprovalAnswer, type ApprovalService } from "../../services/Approval.js"
import { type Answer, QuestionError, type QuestionProvider } from "../../services/Questions.js"
import { type LoadedRequests, type RequestAnswer, RequestDesk } from "../../services/Requests.js"
import type { Waiting } from "../../services/Waiting.js"
import { expiry } from "./describe.js"

export interface Options {
  /** How long a request waits for a person, across restarts. Fifteen minutes by default, and 0 is for good. */
  readonly answerTimeout?: Duration.DurationInput | undefined
}

type Times = Pick<Waiting, "askedAt" | "expiresAt">

/** The requests of one kind that wait for an answer, in the sessions that are loaded. */
export interface InboxTray<A> {
  readonly waiting: ReadonlyArray<Waiting>
  /** False unless this is the first answer. */
  answer(sessionId: string, id: string, answer: A): Effect.Effect<boolean>
}

/**
 * Shows the requests in the sessions' logs. It stores only those that a program's own answerer passed on and awaits.
 */
class Tray<A extends RequestAnswer> implements InboxTray<A> {
  readonly #passedOn = new Set<{ readonly item: Waiting; readonly answer: Deferred.Deferred<A> }>()
  requests: LoadedRequests | undefined

  constructor(
    private readonly kind: Waiting["kind"],
    private readonly timeout: Duration.Duration
  ) {}

  get waiting(): Array<Waiting> {
    const logged = this.requests?.waiting.filter(({ kind }) => kind === this.kind) ?? []
    return [...logged, ...[...this.#passedOn].map(({ item }) => item)]
  }

  /** `None` if nobody answers in time. */
  ask(describe: (times: Times) => Waiting): Effect.Effect<Option.Option<A>> {
    return Effect.acquireUseRelease(
      Effect.zipWith(Clock.currentTimeMillis, Deferred.make<A>(), (askedAt, answer) => {
        const entry = { item: describe({ askedAt, expiresAt: expiry(askedAt, this.timeout) }), answer }
        this.#passedOn.add(entry)
        return entry
      }),
      ({ answer }) => Effect.timeoutOption(Deferred.await(answer), this.timeout),
      (entry) => Effect.sync(() => this.#passedOn.delete(entry))
    )
  }

  answer(sessionId: string, id: string, answer: A): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      const entry = [...this.#passedOn].find(({ item }) => item.id === id && item.sessionId === sessionId)
      if (entry === undefined) return this.requests?.answer(sessionId, id, answer) ?? Effect.succeed(false)
      this.#passedOn.delete(entry)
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

/** For a host's `overrides`. Requests wait in their sessions' logs, and one that nobody answers expires as `unavailable`. */
export const layer = ({ answerTimeout = "15 minutes" }: Options = {}): Layer.Layer<Inbox | Approval> =>
  Layer.syncContext(() => {
    const timeout = Duration.isZero(Duration.decode(answerTimeout)) ? Duration.infinity : Duration.decode(answerTimeout)
    const approvals = new Tray<ApprovalAnswer>("approval", timeout)
    const questions = new Tray<ReadonlyArray<Answer>>("questions", timeout)

    const askQuestions: QuestionProvider = ({ id = crypto.randomUUID(), ...request }) =>
      questions
        .ask((times) => ({ kind: "questions", id, ...request, ...times }))
        .pipe(Effect.flatMap(Option.match({ onNone: () => QuestionError.expired(timeout), onSome: Effect.succeed })))

    const answer: ApprovalService["answer"] = (request) =>
      approvals
        .ask((times) => ({ kind: "approval", id: request.id, sessionId: request.sessionId, request, ...times }))
        .pipe(Effect.map(Option.getOrElse((): ApprovalAnswer => ({ outcome: "unavailable" }))))

    const connect = (requests: LoadedRequests): void => void (approvals.requests = questions.requests = requests)
    return Context.make(Inbox, { timeout, approvals, questions, askQuestions }).pipe(
      Context.add(Approval, { answer }),
      Context.add(RequestDesk, { timeout, answerer: answer, provider: askQuestions, connect })
    )
  })
