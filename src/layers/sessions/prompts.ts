import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberId from "effect/FiberId"
import * as Schema from "effect/Schema"
import type { AttachmentError } from "../../services/Attachments.js"
import { notEffect4 } from "../../services/effect/effect4.js"
import { type Content, toContent, type UserMessage, userMessage } from "../../services/Message.js"
import type { RequestAnswer, RequestError } from "../../services/Requests.js"
import {
  NoTypedAnswer,
  type Prompt,
  type PromptOptions,
  type QueueOptions,
  type SendOptions,
  SessionError,
  type TurnError,
  type TurnResult
} from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import { jsonFault } from "../shared/text/jsonFault.js"
import { lastTraceOf, resultOf, turnAround } from "../shared/log/lookBack.js"
import { ownImages } from "./ownImages.js"
import type { SessionRuntime } from "./SessionRuntime.js"
import type { AwaitingCaller, InboxEntry } from "./turn/MessageQueues.js"
import { currentPrompter, type Prompter, toLogged } from "./turn/Prompter.js"
import { neverRan, type Turns } from "./turn/Turns.js"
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

const notJson = (sessionId: string, problem: string): SessionError =>
  new SessionError({ reason: "invalid-option", sessionId, message: `The message cannot be stored: ${problem}` })

const messageOf = (
  session: Promptable,
  prompt: Prompt,
  { messageId }: SendOptions
): Effect.Effect<UserMessage, AttachmentError | SessionError> =>
  Effect.flatMap(toMessage(session, prompt), (message) => {
    const problem = typeof prompt === "string" ? undefined : jsonFault(message)
    if (problem !== undefined) return notJson(session.log.header.id, problem)
    return Effect.as(
      Effect.zipRight(ownImages(session, message.content), session.checkOpen()),
      messageId === undefined ? message : { ...message, id: messageId }
    )
  })

const prompterOf = ({ log }: Promptable): Effect.Effect<Prompter, SessionError> =>
  Effect.flatMap(currentPrompter, (prompter) => {
    const { services } = toLogged(prompter)
    const problem = services && jsonFault(services)
    return problem ? notJson(log.header.id, `a logged turn service is not JSON: ${problem}`) : Effect.succeed(prompter)
  })

/** Puts a durable message in the inbox. */
export const send = (
  session: Promptable,
  kind: "followup" | "steer" | "inject",
  prompt: Prompt,
  options: QueueOptions = {}
): Effect.Effect<void, TurnError> =>
  Effect.gen(function* () {
    const { inbox, turns, log } = session
    const message = yield* messageOf(session, prompt, options)
    const wakes = kind !== "inject"
    const prompter = wakes ? yield* prompterOf(session) : undefined
    const queued = options.messageId === undefined ? undefined : inbox.find(message.id)
    if (queued !== undefined) {
      queued.wakes ||= wakes
      // No turn starts while draining, so the next server has to start the one that this notice was to start.
      if (wakes && turns.draining && log.events.findLast(is("turn/start"))?.data.promised) inbox.promise(queued)
    } else if (options.messageId === undefined || lastTraceOf(log.events, message.id) === undefined) {
      const ownTurn = kind === "followup" || (kind === "steer" && turns.abortCause !== undefined)
      const promised = wakes && options.promised
      inbox.add(
        { message, target: ownTurn ? "next-turn" : "next-step", wakes, durable: true, promised, prompter },
        options.ahead
      )
    }
    // Context may be injected while the session opens, when a restored turn must not go on yet.
    if (wakes) yield* turns.wake()
    yield* options.promised ? log.sync() : log.flush()
  })

/** The result of the turn that has, or had, the message with this id. `undefined` if the session never got it. */
const repeated = (session: Promptable, messageId: string): Effect.Effect<TurnResult, TurnError> | undefined => {
  const { inbox, turns, log } = session
  const queued = inbox.find(messageId)
  const trace = lastTraceOf(log.events, messageId)
  if (queued === undefined && trace === undefined) return undefined
  const caller: AwaitingCaller = Deferred.unsafeMake(FiberId.none)
  if (queued?.target === "next-turn" && queued !== turns.first) {
    queued.wakes = true
    ;(queued.callers ??= []).push(caller)
  } else {
    if (queued === undefined && trace?.type !== "user/message") return Effect.succeed(neverRan)
    const turn = turnAround(log.events, queued === undefined ? trace?.seq : undefined)
    if (queued === undefined && turn.reason !== undefined) return Effect.succeed(resultOf(turn, turn.reason))
    if (!turns.join(caller)) return Effect.succeed(neverRan)
  }
  return Effect.zipRight(turns.wake(), Deferred.await(caller))
}

/** Queues a prompt and waits for its turn. Interrupting the wait cancels the turn, unless the message is a repeat. */
const takeTurn = (
  session: Promptable,
  message: UserMessage,
  { messageId, untilWaiting, promised }: PromptOptions,
  review?: InboxEntry["review"]
): Effect.Effect<TurnResult, TurnError> =>
  Effect.uninterruptibleMask((restore) => {
    const { inbox, turns } = session
    const queue = (prompter: Prompter): Effect.Effect<TurnResult, TurnError> => {
      const earlier = messageId === undefined ? undefined : repeated(session, messageId)
      if (earlier !== undefined) return restore(earlier)
      const caller: AwaitingCaller = Deferred.unsafeMake(FiberId.none)
      const callers = [caller]
      inbox.add({ message, target: "next-turn", wakes: true, durable: false, callers, review, prompter, promised })
      if (untilWaiting) turns.releaseOnWait(caller)
      const result = Effect.onInterrupt(restore(Deferred.await(caller)), () => turns.withdraw(caller))
      return Effect.flatMap(turns.wake(), () => result)
    }
    // Expire overdue requests here, since a host with no inbox has no timer to do it.
    const ready = turns.busy ? Effect.zipRight(session.requests.expire(), session.checkOpen()) : session.checkOpen()
    return Effect.flatMap(prompterOf(session), (prompter) => Effect.flatMap(ready, () => queue(prompter)))
  })

export const prompt = (
  session: Promptable,
  input: Prompt,
  options: PromptOptions = {}
): Effect.Effect<TurnResult, TurnError> =>
  Effect.flatMap(messageOf(session, input, options), (message) => takeTurn(session, message, options))

export const promptFor = <A, I>(
  session: Promptable,
  input: Prompt,
  options: SendOptions & { readonly output: Schema.Schema<A, I> }
): Effect.Effect<TurnResult & { readonly output: A }, TurnError | NoTypedAnswer> =>
  Effect.gen(function* () {
    const output = notEffect4(options.output, '"output"')
    if (!Schema.isSchema(output)) {
      throw new TypeError('"output" must be an Effect Schema. "bridle/promises" takes zod and other Standard Schemas.')
    }
    const message = yield* messageOf(session, input, options)
    const content = [...message.content, ...toContent(answerInstruction(output))]
    const turn = yield* takeTurn(session, { ...message, content }, options, (text) => correctionFor(output, text))
    const answer = turn.stopReason === "completed" ? readAnswer(output, turn.text) : Either.left(turn.stopReason)
    if (Either.isRight(answer)) return { ...turn, output: answer.right }
    return yield* new NoTypedAnswer({ turn, message: `The turn gave no answer that fits the Schema: ${answer.left}` })
  })

/** Answers a request, and waits for the rest of its turn. A request outside any turn gives an empty result. */
export const answer = (
  session: Promptable,
  id: string,
  given: RequestAnswer
): Effect.Effect<TurnResult, TurnError | RequestError> =>
  Effect.suspend(() => {
    const { requests, turns } = session
    const caller: AwaitingCaller = Deferred.unsafeMake(FiberId.none)
    const join = (): void => {
      if (!turns.join(caller)) Deferred.unsafeDone(caller, Effect.succeed({ ...neverRan, stopReason: "completed" }))
    }
    return session.checkOpen().pipe(
      Effect.zipRight(requests.answer(id, given, join)),
      Effect.zipRight(Deferred.await(caller)),
      Effect.onInterrupt(() => turns.withdraw(caller))
    )
  })
