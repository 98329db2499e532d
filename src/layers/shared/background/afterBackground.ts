import * as Effect from "effect/Effect"
import { addUsage, noUsage } from "../../../services/Message.js"
import type { SessionHandle, TurnError, TurnResult } from "../../../services/Session.js"
import { is, usageOf } from "../../../services/SessionEvent.js"
import { Answered, Asked, ParkedTask, parkedBy, nextEvent, owedTo, ownEvents } from "./events.js"
import { isRunaway, runawayWarning, sincePrompt, startTurnFor } from "./wake.js"

const withTotals = (session: SessionHandle, turn: TurnResult): TurnResult => {
  const events = sincePrompt(session)
  const usage = events.flatMap((event) => usageOf(event) ?? []).reduce(addUsage, noUsage)
  return { ...turn, steps: events.filter(is("step/start")).length, usage }
}

const lastTurn = (session: SessionHandle): Effect.Effect<TurnResult | undefined, TurnError> =>
  Effect.gen(function* () {
    for (;;) {
      const turn = yield* session.settled
      if (turn === undefined || (turn.stopReason !== "completed" && turn.waiting === undefined)) return turn
      const isOver = turn.waiting === undefined
      if (isOver && session.status === "running") continue
      const blocked = { ...turn, stopReason: "blocked" } as const

      const unread = session.queue.messages.find(({ message }) => isOver && message.source["wake"] === true)?.message
      // If the tool that started a subagent has left the preset, nothing will deliver its answer, so do not wait.
      const owed = owedTo(session).filter(({ tool }) => session.tools.some(({ name }) => name === tool))
      if (unread === undefined && owed.length === 0) return turn
      if (session.status === "closed") return { ...turn, stopReason: "aborted" }
      if (unread !== undefined) {
        if (isRunaway(session)) return { ...blocked, stopMessage: runawayWarning }
        yield* startTurnFor(session, unread)
        continue
      }

      const parked = [...new Set(owed.map(({ sessionId }) => sessionId))].map((id) => parkedBy(session, id))
      if (parked.every(({ length }) => length > 0)) {
        return {
          ...blocked,
          stopMessage: "A background subagent waits for a person's answer.",
          waiting: [...(turn.waiting ?? []), ...parked.flat()]
        }
      }
      yield* nextEvent(session, session.log.length, [Answered.type, ParkedTask.type, "turn/start"])
    }
  })

/**
 * For a caller that closes the session after its turn. Waits for the background subagents, and for the turns that
 * their answers start. Gives the last turn, with the steps and tokens since the prompt, or `undefined` if the session
 * has never had such a subagent. It stops waiting at a turn that is stopped, or once all that is left waits for a person.
 */
export const afterBackground = (session: SessionHandle): Effect.Effect<TurnResult | undefined, TurnError> =>
  Effect.gen(function* () {
    if (!ownEvents(session).some(Asked.is)) return undefined
    let failure: TurnError | undefined
    yield* session.registry.on("agent/turn-end", ({ error }) => Effect.sync(() => void (failure = error)))
    const turn = yield* lastTurn(session)
    if (failure !== undefined) return yield* Effect.fail(failure)
    return turn && withTotals(session, turn)
  }).pipe(Effect.scoped)
