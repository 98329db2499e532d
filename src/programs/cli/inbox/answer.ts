import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { afterBackground } from "../../../layers/shared/background/afterBackground.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Answer, Question } from "../../../services/Question.js"
import type { RequestAnswer } from "../../../services/Requests.js"
import { Sessions } from "../../../services/Sessions.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Waiting } from "../../../services/Waiting.js"
import { databaseUrl } from "../database.js"
import type { HostFlags } from "../flags.js"
import { hostLayer } from "../hostLayer.js"
import { findTarget, openSession } from "../openSession.js"
import type { CliHandler } from "../parsing/command.js"
import { count } from "../render/describe.js"
import { follow } from "../run/follow.js"
import { conclude } from "../run/runTurn.js"
import { loadSetup } from "../setup.js"
import { deferring } from "./deferring.js"
import { commandsFor, planReviewOf } from "./describe.js"
import { findRequest } from "./list.js"

type AnswerInput = HostFlags & { readonly json: boolean; readonly id: string; readonly words: ReadonlyArray<string> }

/** What a command's words mean for a request, or why they are no answer to it. */
type AnswerReader = (waiting: Waiting, words: ReadonlyArray<string>) => Either.Either<RequestAnswer, string>

const inDatabase = "Only this machine's sessions were looked at. Answer those in the database through their server."

const held = ({ sessionId }: Waiting): ConfigError =>
  new ConfigError({
    problem:
      `Session ${sessionId} is held by another process, such as "bridle serve" or a chat, so nothing was answered. ` +
      "Answer it there: a server takes answers in its console and through its API."
  })

/** The top-level session above a subagent. A subagent runs within its parent, so that is the session to resume. */
const rootOf = (id: string): Effect.Effect<string, StoreError, Sessions> =>
  Effect.flatMap(Sessions.read(id), ({ header: { origin, parentSession } }) =>
    origin === "subagent" && parentSession !== undefined ? rootOf(parentSession) : Effect.succeed(id)
  )

const answering =
  (read: AnswerReader): CliHandler<AnswerInput> =>
  (input) =>
    Effect.gen(function* () {
      const setup = yield* loadSetup(input)
      const [id, turn] = yield* Effect.gen(function* () {
        const waiting = yield* findRequest(input.id, databaseUrl({}) && inDatabase)
        const given = yield* Either.mapLeft(read(waiting, input.words), (problem) => new ConfigError({ problem }))
        const target = yield* findTarget(setup, { resume: yield* rootOf(waiting.sessionId), continue: false })
        const startedAt = yield* Clock.currentTimeMillis
        const session = yield* Effect.mapError(openSession(setup, target), (error) =>
          error._tag === "StoreError" && error.reason === "locked" ? held(waiting) : error
        )
        yield* follow(session, session.log.findLastIndex(({ time }) => time < startedAt) + 1, input.json)
        const first = yield* (yield* Sessions.revive(waiting.sessionId)).answer(waiting.id, given)
        // Wait for the prompts queued behind this turn too, since closing the session would interrupt them.
        return [
          session.id,
          (yield* afterBackground(session)) ?? (first.waiting ? undefined : yield* session.settled) ?? first
        ] as const
      }).pipe(Effect.scoped, Effect.provide(hostLayer(setup, { overrides: deferring })))
      return yield* conclude(id, { kind: "success", text: turn.text, turn }, input.json)
    })

const otherCommand = (waiting: Waiting): Either.Either<never, string> =>
  Either.left(`That does not answer this request. Use: ${commandsFor(waiting)}`)

export const allow: CliHandler<AnswerInput> = answering((waiting) => {
  if (waiting.kind === "approval") return Either.right({ outcome: "allowed-once" })
  const review = planReviewOf(waiting)
  return review?.intent ? Either.right([{ id: review.id, selected: [review.intent.approve] }]) : otherCommand(waiting)
})

export const reject: CliHandler<AnswerInput> = answering((waiting, words) => {
  const reason = words.join(" ").trim() || undefined
  return Either.right(
    waiting.kind === "questions"
      ? waiting.questions.map(({ id }) => ({ id, selected: [], ...(reason && { custom: reason }) }))
      : { outcome: "rejected", ...(reason && { feedback: reason }) }
  )
})

/** Options are named by their labels, in any case. Anything else is the person's own words. */
const answerTo = ({ id, options = [], multiSelect }: Question, text: string): Answer => {
  const named = (word: string): Array<string> =>
    options.map(({ label }) => label).filter((label) => label.toLowerCase() === word.trim().toLowerCase())
  const chosen = (multiSelect && named(text).length === 0 ? text.split(",") : [text]).map(named)
  return chosen.every((labels) => labels.length > 0)
    ? { id, selected: chosen.flat() }
    : { id, selected: [], custom: text }
}

export const answer: CliHandler<AnswerInput> = answering((waiting, words) => {
  if (waiting.kind !== "questions") return otherCommand(waiting)
  const { questions } = waiting
  const texts = questions.length === 1 && words.length > 0 ? [words.join(" ")] : words
  return texts.length === questions.length
    ? Either.right(questions.map((question, index) => answerTo(question, texts[index] ?? "")))
    : Either.left(`Give ${count(questions.length, "answer")}, each in quotes. "" skips a question.`)
})
