import * as Effect from "effect/Effect"
import * as Runtime from "effect/Runtime"
import { pluginMessage, textOf, type UserMessage } from "../../../services/Message.js"
import type { TurnError } from "../../../services/Session.js"
import { is, type TurnEndReason } from "../../../services/SessionEvent.js"
import { costLimitReached } from "../../shared/log/costLimit.js"
import { oneLine } from "../../shared/text/clip.js"
import { jsonFault } from "../../shared/text/jsonFault.js"
import { callListener, emit } from "../emit.js"
import { sinceLastReply } from "../../shared/log/lookBack.js"
import { runCalls } from "../pipeline/runCalls.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"
import { isOverBudget } from "../spending.js"
import type { InboxEntry } from "./MessageQueues.js"
import { requestReply, type StepReply } from "./request.js"

/** Runs the rest of a turn, and gives the reason that it ended. */
type Ending = Effect.Effect<TurnEndReason, TurnError>

const maxCorrections = 2
const titleLength = 80

const titleFor = ({ content }: UserMessage): string => {
  const image = content.find((block) => block.type === "image")?.attachment
  return oneLine(
    textOf(content).trim() || (image ? `Image${image.name ? `: ${image.name}` : ""}` : "Untitled"),
    titleLength
  )
}

const blocked = (message: string | undefined): TurnEndReason => ({
  kind: "blocked",
  ...(message !== undefined && { message })
})

const stopped = ({ stop }: ActiveTurn): TurnEndReason | undefined => stop && blocked(stop.message)

const limitReached = (runtime: SessionRuntime, turn: ActiveTurn): TurnEndReason | undefined => {
  const overspent = costLimitReached(runtime.handle)
  if (overspent !== undefined) return { kind: "token-budget", message: overspent }
  if (turn.steps >= runtime.handle.limits.maxSteps) return { kind: "max-steps" }
  return isOverBudget(runtime, turn) ? { kind: "token-budget" } : undefined
}

const logStepStart = (
  { log, inbox }: SessionRuntime,
  turn: ActiveTurn,
  entries: ReadonlyArray<InboxEntry>,
  offered: ReadonlyArray<UserMessage>
): undefined => {
  const withdrawn = entries.filter((entry) => !inbox.entries.includes(entry)).map(({ message }) => message.id)
  const messages = offered.filter(({ id }) => !withdrawn.includes(id))
  log.append("step/start", { turn: turn.number, step: ++turn.steps })
  inbox.remove(entries, messages)
  for (const message of messages) log.append("user/message", message)
  const prompt = !log.state.title ? messages.find(({ source }) => source.kind === "user") : undefined
  if (prompt) log.append("session/title", { title: titleFor(prompt) })
}

/** Offers the waiting messages to the listeners and opens the step with them, or gives the reason to end the turn. */
const openStep = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  first: InboxEntry | undefined
): Effect.Effect<TurnEndReason | undefined> => {
  const { inbox } = runtime
  const point = "agent/pre-step"
  const entries = first === undefined ? inbox.nextStep : [...inbox.nextStep, first]
  let messages: ReadonlyArray<UserMessage> = entries.map(({ message }) => message)
  const listeners = runtime.composition.listeners(point)
  if (listeners.length === 0) return Effect.succeed(logStepStart(runtime, turn, entries, messages))

  return Effect.gen(function* () {
    for (const listener of listeners) {
      const input = { turn: turn.number, step: turn.steps + 1, messages }
      const answer = yield* callListener(runtime, { point, listener, input }, (reason) => ({ kind: "reject", reason }))
      if (answer?.kind === "enter") messages = answer.messages
      const fault = answer?.kind === "enter" ? jsonFault(messages) : undefined
      if (fault !== undefined) turn.stop ??= { message: `A listener gave messages that are not JSON: ${fault}` }
      const stop = answer?.kind === "reject" ? { message: answer.reason } : turn.stop
      if (stop === undefined) continue
      inbox.remove(entries.filter((entry) => entry.wakes || entry === first))
      return blocked(stop.message)
    }
    return logStepStart(runtime, turn, entries, messages)
  })
}

/** The calls of the step that was paused, once the plugins are ready for them. */
const reopenStep = (runtime: SessionRuntime, turn: ActiveTurn): Effect.Effect<StepReply> =>
  Effect.map(emit(runtime, "agent/turn-resume", { turn: turn.number }), () => {
    const content = sinceLastReply(runtime.log.events).find(is("assistant/message"))?.data.message.content ?? []
    return { calls: content.filter((block) => block.type === "tool-call"), cut: false }
  })

/** Runs steps until the turn has a reason to end. `first` is the message that the turn was started for. */
export const runSteps = (runtime: SessionRuntime, turn: ActiveTurn, first: InboxEntry | undefined): Ending =>
  Effect.flatMap(Effect.runtime(), (fibers) => {
    const { log, inbox } = runtime
    const warn = (text: string): void => void Runtime.runFork(fibers, runtime.notify({ level: "warning", text }))
    let corrections = 0

    const nextStep = (): Ending => {
      if (log.state.stepOpen) return Effect.flatMap(reopenStep(runtime, turn), act)
      if (runtime.turns.draining && turn.steps > 0) {
        log.append("turn/paused", { turn: turn.number })
        turn.paused = true
        return Effect.interrupt
      }
      const limit = limitReached(runtime, turn)
      if (limit !== undefined) return Effect.succeed(limit)
      return Effect.flatMap(openStep(runtime, turn, turn.steps === 0 ? first : undefined), (refusal) =>
        refusal ? Effect.succeed(refusal) : Effect.flatMap(requestReply(runtime, turn, warn), act)
      )
    }

    const act = (reply: StepReply): Ending =>
      reply.calls.length === 0
        ? endStep(reply)
        : Effect.flatMap(runCalls(runtime, turn, reply.calls), () => endStep(reply))

    const endStep = ({ calls, cut }: StepReply): Ending => {
      log.append("step/end", { turn: turn.number, step: turn.steps })
      if (turn.fault !== undefined) return turn.fault
      const early = stopped(turn) ?? (cut ? ({ kind: "max-tokens" } as const) : undefined)
      if (early !== undefined) return Effect.succeed(early)
      return calls.length > 0 || inbox.nextStep.length > 0 ? nextStep() : tryToEnd()
    }

    /** The model has no more to do, but its answer may need correcting, and a listener may add a message. */
    const tryToEnd = (): Ending => {
      const correction = corrections < maxCorrections ? first?.review?.(turn.text) : undefined
      if (correction !== undefined) {
        corrections++
        inbox.addContext([pluginMessage("typed-answer", correction)])
        return nextStep()
      }
      return Effect.flatMap(emit(runtime, "agent/turn-stopping", { turn: turn.number, text: turn.text }), () =>
        turn.stop || inbox.nextStep.length === 0 ? Effect.succeed(stopped(turn) ?? { kind: "completed" }) : nextStep()
      )
    }

    if (log.state.pending.pausedAt === undefined) return nextStep()
    return Effect.flatMap(emit(runtime, "agent/turn-resume", { turn: turn.number }), nextStep)
  })
