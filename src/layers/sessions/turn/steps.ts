import * as Effect from "effect/Effect"
import { pluginMessage, textOf, type ToolCallBlock, type UserMessage } from "../../../services/Message.js"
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
import { requestReply } from "./request.js"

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

/** Offers the waiting messages to the listeners and opens the step with them, or gives the reason to end the turn. */
const openStep = Effect.fnUntraced(function* (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  first: InboxEntry | undefined
) {
  const { log, inbox } = runtime
  const point = "agent/pre-step"
  const step = turn.steps + 1
  const entries = first === undefined ? inbox.nextStep : [...inbox.nextStep, first]
  let messages: ReadonlyArray<UserMessage> = entries.map(({ message }) => message)

  for (const listener of runtime.composition.listeners(point)) {
    const input = { turn: turn.number, step, messages }
    const answer = yield* callListener(runtime, { point, listener, input }, (reason) => ({ kind: "reject", reason }))
    if (answer?.kind === "enter") messages = answer.messages
    const fault = answer?.kind === "enter" ? jsonFault(messages) : undefined
    if (fault !== undefined) turn.stop ??= { message: `A listener gave messages that are not JSON: ${fault}` }
    const stop = answer?.kind === "reject" ? { message: answer.reason } : turn.stop
    if (stop === undefined) continue
    inbox.remove(entries.filter((entry) => entry.wakes || entry === first))
    return blocked(stop.message)
  }

  const withdrawn = entries.filter((entry) => !inbox.entries.includes(entry)).map(({ message }) => message.id)
  if (withdrawn.length > 0) messages = messages.filter(({ id }) => !withdrawn.includes(id))
  turn.steps = step
  log.append("step/start", { turn: turn.number, step })
  inbox.remove(entries, messages)
  for (const message of messages) log.append("user/message", message)
  const prompt = !log.state.title ? messages.find(({ source }) => source.kind === "user") : undefined
  if (prompt) log.append("session/title", { title: titleFor(prompt) })
  return undefined
})

/** The calls of the step that was paused, once the plugins are ready for them. */
const reopenStep = (
  runtime: SessionRuntime,
  turn: ActiveTurn
): Effect.Effect<{ readonly calls: ReadonlyArray<ToolCallBlock>; readonly cut: boolean }> =>
  Effect.map(emit(runtime, "agent/turn-resume", { turn: turn.number }), () => {
    const content = sinceLastReply(runtime.log.events).find(is("assistant/message"))?.data.message.content ?? []
    return { calls: content.filter((block) => block.type === "tool-call"), cut: false }
  })

/** Runs steps until the turn has a reason to end. `first` is the message that the turn was started for. */
export const runSteps = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  first: InboxEntry | undefined
): Effect.Effect<TurnEndReason, TurnError> =>
  Effect.gen(function* () {
    const { log, inbox } = runtime
    let corrections = 0
    if (log.state.pending.pausedAt !== undefined) yield* emit(runtime, "agent/turn-resume", { turn: turn.number })
    for (;;) {
      const resumed = log.state.stepOpen
      if (runtime.turns.draining && !resumed && turn.steps > 0) {
        log.append("turn/paused", { turn: turn.number })
        turn.paused = true
        return yield* Effect.interrupt
      }
      const refusal = resumed
        ? undefined
        : (limitReached(runtime, turn) ?? (yield* openStep(runtime, turn, turn.steps === 0 ? first : undefined)))
      if (refusal !== undefined) return refusal

      const { calls, cut } = yield* (resumed ? reopenStep : requestReply)(runtime, turn)
      if (calls.length > 0) yield* runCalls(runtime, turn, calls)
      log.append("step/end", { turn: turn.number, step: turn.steps })

      if (turn.fault !== undefined) return yield* turn.fault
      const early = stopped(turn) ?? (cut ? ({ kind: "max-tokens" } as const) : undefined)
      if (early !== undefined) return early
      if (calls.length > 0 || inbox.nextStep.length > 0) continue

      const correction = corrections < maxCorrections ? first?.review?.(turn.text) : undefined
      if (correction !== undefined) {
        corrections++
        inbox.addContext([pluginMessage("typed-answer", correction)])
        continue
      }
      yield* emit(runtime, "agent/turn-stopping", { turn: turn.number, text: turn.text })
      if (turn.stop || inbox.nextStep.length === 0) return stopped(turn) ?? { kind: "completed" }
    }
  })
