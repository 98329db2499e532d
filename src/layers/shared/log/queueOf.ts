import { isBuiltIn } from "../../../services/SessionEvent.js"
import type { QueuedMessage } from "../../../services/SessionParts.js"
import type { StoredSession } from "../../../services/SessionStore.js"

/** The queued messages of a stored log. A fork does not inherit the messages that were in its parent's queue. */
export const queueOf = ({ header, events }: StoredSession): Array<QueuedMessage> => {
  const waiting = new Map<string, QueuedMessage>()
  for (const event of events.slice(header.seedLength ?? 0)) {
    if (!isBuiltIn(event)) continue
    if (event.type === "user/message") waiting.delete(event.data.id)
    if (event.type !== "agent/inbox/spliced") continue
    const { target, inserted, removed } = event.data
    for (const message of inserted) waiting.set(message.id, { message, target, startsTurn: false })
    for (const id of removed) waiting.delete(id)
  }
  return [...waiting.values()]
}
