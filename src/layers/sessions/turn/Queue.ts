import * as Effect from "effect/Effect"
import type { QueuedMessage, QueueService } from "../../../services/SessionParts.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Promptable } from "../prompts.js"

/** The public view of a session's inbox. */
export class Queue implements QueueService {
  readonly #session: Promptable

  constructor(session: Promptable) {
    this.#session = session
  }

  get messages(): ReadonlyArray<QueuedMessage> {
    const { inbox, turns } = this.#session
    return inbox.entries
      .filter((entry) => entry !== turns.first)
      .map(({ message, target, wakes }) => ({ message, target, startsTurn: wakes }))
  }

  remove(messageId: string): Effect.Effect<boolean, StoreError> {
    const { inbox, turns, log } = this.#session
    return Effect.suspend(() => {
      const named = inbox.entries.filter(({ message }) => message.id === messageId)
      return Effect.as(log.flush(), turns.drop(named, "withdrawn").length > 0)
    })
  }

  get start(): Effect.Effect<void> {
    const { inbox, turns, log } = this.#session
    return Effect.suspend(() => {
      const promised = log.state.pending.promised.map(({ id }) => id)
      for (const entry of inbox.entries) {
        const { id, source } = entry.message
        entry.wakes ||= entry.target === "next-turn" || source.kind === "user" || promised.includes(id)
      }
      return turns.wake()
    })
  }
}
