import * as Duration from "effect/Duration"
import type { SessionOutline } from "../../services/Outline.js"
import type { SessionHandle } from "../../services/Session.js"
import type { SessionInfo, SessionStatus } from "../../services/SessionOperations.js"
import { noExpiry } from "../../services/Waiting.js"
import { outlineAfter } from "../shared/log/outline.js"

export const statusOf = ({ status }: SessionHandle): SessionStatus => (status === "closed" ? "unloaded" : status)

export const describeStored = (outline: SessionOutline): SessionInfo => {
  const { header, title, preset, model, turn, usage, nextSeq, pending } = outline
  const waiting = pending.requests.filter(({ parked }) => parked).length || undefined
  return { header, status: "unloaded", title, preset, model, turn, usage, nextSeq, waiting }
}

/** Each call folds in only the events since the last. */
export const makeDescribeLive = (): ((session: SessionHandle) => SessionInfo) => {
  const outlines = new WeakMap<SessionHandle, SessionOutline>()
  return (session) => {
    const known = outlines.get(session)
    const outline = outlineAfter(session.header, session.log.slice(known?.nextSeq), known)
    outlines.set(session, outline)
    return { ...describeStored(outline), status: statusOf(session) }
  }
}

export const expiry = (askedAt: number, timeout: Duration.Duration): number =>
  Math.min(askedAt + Duration.toMillis(timeout), noExpiry)
