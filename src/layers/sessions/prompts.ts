import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import type { AttachmentError } from "../../services/Attachments.js"
import { type Content, toContent, type UserMessage, userMessage } from "../../services/Message.js"
import {
  NoTypedAnswer,
  type Prompt,
  type SessionError,
  type TurnError,
  type TurnResult
} from "../../services/Session.js"
import type { SessionRuntime } from "./SessionRuntime.js"
import type { InboxEntry } from "./turn/Inbox.js"
import type { Turns } from "./turn/Turns.js"
import { answerInstruction, correctionFor, readAnswer } from "./turn/typedAnswer.js"

export interface Promptable extends SessionRuntime {
  readonly turns: Turns
  checkOpen(): Effect.Effect<void, SessionError>
}

const toMessage = ({ host }: Promptable, prompt: Prompt): Effect.Effect<UserMessage, AttachmentError> => {
  if (typeof prompt === "string") return Effect.sync(() => userMessage(prompt))
  if ("role" in prompt) return Effect.succeed(prompt)
  return Effect.map(Effect.forEach(prompt.images, host.attachments.save), (saved) =>
    userMessage([...toContent(prompt.text), ...saved.map((attachment): Content => ({ type: "image", attachment }))])
  )
}

/** Puts a durable message in the inbox. */
export const send = (
  session: Promptable,
  kind: "followup" | "steer" | "inject",
  prompt: Prompt
): Effect.Effect<void, TurnError> =>
  Effect.gen(function* () {
    const message = yield* toMessage(session, prompt)
    yield* session.checkOpen()
    const ownTurn = kind === "followup" || (kind === "steer" && session.turns.aborting)
    session.inbox.add({ message, target: ownTurn ? "next-turn" : "next-step", wakes: kind !== "inject", durable: true })
    yield* session.turns.wake()
    yield* session.log.flush()
  })

const takeTurn = (
  session: Promptable,
  message: UserMessage,
  review?: InboxEntry["review"]
): Effect.Effect<TurnResult, TurnError> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const result = yield* Deferred.make<TurnResult, TurnError>()
      const span = Option.getOrUndefined(yield* Effect.option(Effect.currentParentSpan))
      const entry: InboxEntry = { message, target: "next-turn", wakes: true, durable: false, result, review, span }
      yield* session.checkOpen()
      session.inbox.add(entry)
      yield* session.turns.wake()
      return yield* Effect.onInterrupt(restore(Deferred.await(result)), () => session.turns.withdraw(entry))
    })
  )

export const prompt = (session: Promptable, input: Prompt): Effect.Effect<TurnResult, TurnError> =>
  Effect.flatMap(toMessage(session, input), (message) => takeTurn(session, message))

export const promptFor = <A, I>(
  session: Promptable,
  input: Prompt,
  output: Schema.Schema<A, I>
): Effect.Effect<TurnResult & { readonly output: A }, TurnError | NoTypedAnswer> =>
  Effect.gen(function* () {
    const message = yield* toMessage(session, input)
    const content = [...message.content, ...toContent(answerInstruction(output))]
    const turn = yield* takeTurn(session, { ...message, content }, (text) => correctionFor(output, text))
    const answer = turn.stopReason === "completed" ? readAnswer(output, turn.text) : Either.left(turn.stopReason)
    if (Either.isRight(answer)) return { ...turn, output: answer.right }
    return yield* new NoTypedAnswer({ turn, message: `The turn gave no answer that fits the Schema: ${answer.left}` })
  })
