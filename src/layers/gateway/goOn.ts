import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { pluginMessage } from "../../services/Message.js"
import { isFresh } from "../../services/Pending.js"
import type { SessionHandle, TurnError } from "../../services/Session.js"
import { is, wasCut } from "../../services/SessionEvent.js"
import { withTurnServices } from "../shared/effect/withTurnServices.js"
import { goOnNotes } from "../shared/log/goingOn.js"
import { turnAround } from "../shared/log/lookBack.js"
import { pendingAfter } from "../shared/log/pendingIn.js"

/** A turn is given up after this many crashes, since it may be what causes them. */
const maxCrashes = 4

const crashesSincePrompt = ({ log }: SessionHandle): number => {
  const prompt = log.findLastIndex((event) =>
    is(event, "user/message")
      ? event.data.source.kind === "user"
      : is(event, "turn/end") && event.data.reason.kind === "completed"
  )
  return log
    .slice(prompt + 1)
    .filter((event) => is(event, "turn/end") && wasCut(event.data.reason) && event.data.reason.kind !== "aborted")
    .length
}

/** If a server promised the session's last turn, and its process ended first, starts another with a note to go on. */
export const goOn = (session: SessionHandle): Effect.Effect<void, TurnError> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    const owed = session.status === "idle" ? pendingAfter(session.header, session.log).owed : undefined
    if (!owed?.cut || !isFresh(owed.since, now)) return Effect.void
    const abandon = Effect.asVoid(session.cancel({ keepInbox: true }))
    // The model never had its message, which is still in the queue.
    if (turnAround(session.log).steps === 0) return abandon
    if (crashesSincePrompt(session) >= maxCrashes) {
      const fields = { session: session.id, reason: `The server or its store failed ${maxCrashes} times during it.` }
      return Effect.zipRight(abandon, Effect.annotateLogs(Effect.logWarning("turn given up"), fields))
    }
    const options = { messageId: `go-on-after-${session.turn}`, promised: true, ahead: true }
    const { services } = session.log.findLast(is("turn/start"))?.data ?? {}
    return withTurnServices(session.followup(pluginMessage("server", goOnNotes.interrupted), options), services)
  })
