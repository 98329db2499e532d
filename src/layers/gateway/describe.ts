import { setImmediate } from "node:timers/promises"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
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

const foldedAtOnce = 2048

/** Each call folds in only the events since the last, and lets other requests in while there are many. */
export const makeDescribeLive = (): ((session: SessionHandle) => Effect.Effect<SessionInfo>) => {
  const outlines = new WeakMap<SessionHandle, SessionOutline>()
  return Effect.fnUntraced(function* (session: SessionHandle) {
    for (;;) {
      const known = outlines.get(session)
      const from = known?.nextSeq ?? 0
      const outline = outlineAfter(session.header, session.log.slice(from, from + foldedAtOnce), known)
      outlines.set(session, outline)
      if (outline.nextSeq === session.log.length) return { ...describeStored(outline), status: statusOf(session) }
      yield* Effect.promise(() => setImmediate())
    }
  })
}

export const expiry = (askedAt: number, timeout: Duration.Duration): number =>
  Math.min(askedAt + Duration.toMillis(timeout), noExpiry)
