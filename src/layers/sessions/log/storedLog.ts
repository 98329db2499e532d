import * as Effect from "effect/Effect"
import type { Message } from "../../../services/Message.js"
import { SessionError } from "../../../services/Session.js"
import { is, isCoreEventType, type SessionEvent } from "../../../services/SessionEvent.js"
import { type StoredSession, StoreError } from "../../../services/SessionStore.js"
import { faultOf } from "../../shared/log/isSound.js"

/** A store checks each event's envelope. This checks the data of the core's events. */
export const checkEvents = <S extends StoredSession>(stored: S): Effect.Effect<S, StoreError> =>
  Effect.suspend(() => {
    for (const event of stored.events) {
      const fault = faultOf(event)
      if (fault === undefined) continue
      const sessionId = stored.header.id
      const message = `Session ${sessionId} is damaged: event ${event.seq} (${event.type}): ${fault}`
      return new StoreError({ reason: "damaged", sessionId, message })
    }
    return Effect.succeed(stored)
  })

/** Refuses a log with an unknown event that is not ignorable, since that event may have changed a permission. */
export const checkResumable = (
  { header, events }: StoredSession,
  pluginTypes: ReadonlyArray<string>
): Effect.Effect<void, SessionError> => {
  const unknown = events.find(
    ({ type, ignorable }) => !ignorable && !isCoreEventType(type) && !pluginTypes.includes(type)
  )
  if (unknown === undefined) return Effect.void
  return new SessionError({
    reason: "not-resumable",
    sessionId: header.id,
    message:
      `Session ${header.id} can be read but not resumed: event ${unknown.seq} has the unknown type "${unknown.type}". ` +
      "Use the version of Bridle, or the plugin, that wrote it."
  })
}

/** The events before a reply whose calls are still running, so that a fork does not see them as interrupted. */
export const beforeRunningReply = (events: ReadonlyArray<SessionEvent>): ReadonlyArray<SessionEvent> => {
  const last = events.findLastIndex((event) => is(event, "assistant/message") || is(event, "step/end"))
  return events[last]?.type === "assistant/message" ? events.slice(0, last) : events.slice()
}

/** Whether every result follows its call, and the calls that still wait for one are exactly `open`. */
export const callsArePaired = (history: ReadonlyArray<Message>, open: ReadonlyArray<string>): boolean => {
  const waiting = new Set<string>()
  for (const message of history) {
    if (message.role === "tool" ? !waiting.delete(message.callId) : waiting.size > 0) return false
    if (message.role !== "assistant") continue
    for (const block of message.content) if (block.type === "tool-call") waiting.add(block.id)
  }
  return waiting.size === open.length && open.every((id) => waiting.has(id))
}
