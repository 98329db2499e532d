import * as Effect from "effect/Effect"
import type { UserMessage } from "../../../services/Message.js"
import type { SessionHandle, TurnError } from "../../../services/Session.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { lastTraceOf } from "../log/lookBack.js"
import { warnPerson } from "../process/warnPerson.js"
import { startsWork } from "./events.js"

/**
 * Caps the turns that start background work with no new prompt. Each has fresh limits, so a model could loop forever.
 */
const mostRounds = 20

export const runawayWarning: string =
  `${mostRounds} turns in a row have started background work with no new prompt, so its end no longer wakes this ` +
  "session. The next prompt gets its notices."

/** The events from the start of the step that took the last prompt. A plugin's message is not a prompt. */
export const sincePrompt = ({ log }: SessionHandle): ReadonlyArray<SessionEvent> => {
  const prompt = log.findLastIndex((event) => is(event, "user/message") && event.data.source.kind !== "plugin")
  return log.slice(
    Math.max(
      log.findLastIndex((event) => event.seq < prompt && is(event, "step/start")),
      0
    )
  )
}

export const isRunaway = (session: SessionHandle): boolean => {
  const rounds = new Set<number>()
  let turn = 0
  for (const event of sincePrompt(session)) {
    if (is(event, "turn/start")) turn = event.data.turn
    else if (startsWork(event)) rounds.add(turn)
  }
  return rounds.size >= mostRounds
}

/**
 * Starts a turn for a queued notice. If the turn is cancelled before the model reads it, the notice is queued again.
 */
export const startTurnFor = (session: SessionHandle, notice: UserMessage): Effect.Effect<void, TurnError> => {
  const keep = Effect.suspend(() =>
    lastTraceOf(session.log, notice.id)?.type === "user/message" || isQueued(session, notice.id)
      ? Effect.void
      : session.inject(notice, { messageId: `${notice.id}-again` })
  )
  return Effect.zipLeft(
    session.steer(notice, { messageId: notice.id }),
    Effect.forkIn(Effect.interruptible(Effect.ignore(Effect.zipRight(session.settled, keep))), session.scope)
  )
}

const isQueued = ({ queue }: SessionHandle, id: string): boolean =>
  queue.messages.some(({ message }) => message.id === id)

/**
 * Makes sure that the model reads an injected notice. An idle session starts a turn. A running turn reads it, or is
 * followed by a new turn if it completes first. If that turn is stopped or hits a limit, the notice stays queued.
 */
export const wakeFor = (session: SessionHandle, notice: UserMessage): Effect.Effect<void> =>
  Effect.suspend(() => {
    // Never wake a subagent: only the caller that waits for its answer starts its turns.
    if (session.header.origin === "subagent") return Effect.void
    const start = Effect.suspend(() => {
      if (!isQueued(session, notice.id) || session.status !== "idle") return Effect.void
      return isRunaway(session) ? warnPerson(runawayWarning) : Effect.ignore(startTurnFor(session, notice))
    })
    if (session.status !== "running") return session.requests.waiting.some(isOfTurn) ? Effect.void : start
    const later = Effect.flatMap(session.settled, (turn) => (turn?.stopReason === "completed" ? start : Effect.void))
    return Effect.asVoid(Effect.forkIn(Effect.interruptible(later), session.scope))
  })

const isOfTurn = ({ kind }: { readonly kind: string }): boolean => kind !== "run"
