import * as Duration from "effect/Duration"
import type { SessionHandle } from "../../services/Session.js"
import type { SessionInfo, SessionStatus } from "../../services/SessionOperations.js"
import type { StoredSession } from "../../services/SessionStore.js"
import { noExpiry } from "../../services/Waiting.js"
import { pendingAfter } from "../shared/log/pendingIn.js"
import { foldState, initialState } from "../shared/view/state.js"

export const statusOf = ({ status }: SessionHandle): SessionStatus => (status === "closed" ? "unloaded" : status)

export const describeStored = ({ header, events }: StoredSession): SessionInfo => {
  const { title, preset, model, turn, usage } = events.reduce(foldState, initialState(header))
  const waiting = pendingAfter(header, events).requests.filter(({ parked }) => parked).length || undefined
  return { header, status: "unloaded", title, preset, model, turn, usage, nextSeq: events.length, waiting }
}

export const describeLive = (session: SessionHandle): SessionInfo => ({
  ...describeStored({ header: session.header, events: session.log }),
  status: statusOf(session)
})

export const expiry = (askedAt: number, timeout: Duration.Duration): number =>
  Math.min(askedAt + Duration.toMillis(timeout), noExpiry)
