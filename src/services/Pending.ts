import * as Schema from "effect/Schema"
import { type BuiltInEvent, isBuiltIn, type SessionEvent, type SessionHeader, wasCut } from "./SessionEvent.js"
import { noExpiry, Waiting } from "./Waiting.js"

export const OpenRequest = Schema.Struct({
  waiting: Waiting,
  /** The call that asked. */
  callId: Schema.optional(Schema.String),
  /**
   * Set once the request is left for a person to find. `durable`: it outlasts a restart. `deferred`: `prompt` returns
   * without waiting for the answer.
   */
  parked: Schema.optional(
    Schema.Struct({ seq: Schema.Number, durable: Schema.Boolean, deferred: Schema.Boolean, relayed: Schema.Boolean })
  ),
  /** Whether enough is logged to run the approved call after a restart. Release 0.1 logged too little. */
  complete: Schema.optional(Schema.Boolean)
})
export type OpenRequest = typeof OpenRequest.Type

const Since = Schema.Struct({ id: Schema.String, since: Schema.Number })

/**
 * A session's unfinished business: open requests, answered calls, queued messages and a cut turn. It is plain JSON, so
 * that an index can store it and update it from later events.
 */
export const Pending = Schema.Struct({
  requests: Schema.Array(OpenRequest),
  /** Calls that were approved, or whose durable request has closed, and which have not gone on yet. */
  answered: Schema.Array(Since),
  /** Waiting messages that a server promised to deliver. */
  promised: Schema.Array(Schema.Struct({ ...Since.fields, steers: Schema.Boolean })),
  /** A turn that a server must finish, even after a restart. It is `cut` once the log has it as interrupted. */
  owed: Schema.optional(Schema.Struct({ since: Schema.Number, cut: Schema.Boolean })),
  /** When the open turn was left between two steps, for another process. */
  pausedAt: Schema.optional(Schema.Number)
})
export type Pending = typeof Pending.Type

export const nothingPending: Pending = { requests: [], answered: [], promised: [] }

/** Work that was left for longer than a day does not start by itself. */
export const isFresh = (since: number | undefined, now: number): boolean =>
  since !== undefined && now - since < 86_400_000

export const isDurable = ({ parked }: OpenRequest): boolean => parked?.durable === true

/** Whether the open turn is to go on in a later process, and must not be closed as interrupted. */
export const outlastsProcess = ({ requests, answered, pausedAt }: Pending): boolean =>
  pausedAt !== undefined || answered.length > 0 || requests.some(isDurable)

const without = (pending: Pending, list: "answered" | "promised", ids: ReadonlyArray<string>): Pending =>
  pending[list].some(({ id }) => ids.includes(id))
    ? { ...pending, [list]: pending[list].filter(({ id }) => !ids.includes(id)) }
    : pending

const foldTurn = (pending: Pending, event: BuiltInEvent): Pending => {
  const { owed, pausedAt } = pending
  const renewed = owed && { ...owed, since: event.time }
  switch (event.type) {
    case "turn/start":
      if (event.data.promised) return { ...pending, owed: { since: event.time, cut: false } }
      return owed ? { ...pending, owed: undefined } : pending
    case "turn/paused":
      return { ...pending, owed: renewed, pausedAt: event.time }
    case "step/start":
      return pausedAt === undefined ? pending : { ...pending, pausedAt: undefined }
    // Time spent waiting for a person does not count towards the day after which a turn is not resumed.
    case "approval/decided":
    case "request/closed":
      return owed && pending.requests.some(isDurable) ? { ...pending, owed: renewed } : pending
    case "turn/end":
      if (owed === undefined && pausedAt === undefined) return pending
      return {
        ...pending,
        owed: owed && wasCut(event.data.reason) ? { ...owed, cut: true } : undefined,
        pausedAt: undefined
      }
    case "turn/abandoned":
      return { ...pending, owed: undefined }
    default:
      return pending
  }
}

/** The same object if the event changes nothing. */
export const foldPending = (pending: Pending, event: SessionEvent, header: SessionHeader): Pending => {
  if (!isBuiltIn(event)) return pending
  const inherited = event.seq < (header.seedLength ?? 0)
  return foldMessages(inherited ? pending : foldTurn(pending, event), event, header.id)
}

const foldMessages = (pending: Pending, event: BuiltInEvent, sessionId: string): Pending => {
  const { seq, time } = event
  const times = { sessionId, askedAt: time, expiresAt: noExpiry }
  switch (event.type) {
    case "approval/asked": {
      const { sandbox, ...request } = event.data
      const waiting: Waiting = { kind: "approval", id: request.id, ...times, request: { ...request, sessionId } }
      return {
        ...pending,
        requests: [...pending.requests, { waiting, callId: request.callId, complete: sandbox !== undefined }]
      }
    }
    case "request/opened": {
      const { callId, ...asked } = event.data
      return { ...pending, requests: [...pending.requests, { waiting: { ...asked, ...times }, callId }] }
    }
    case "request/waiting": {
      const { id, durable, deferred = false, relayed = false, expiresAt = noExpiry } = event.data
      const park = (open: OpenRequest): OpenRequest =>
        open.waiting.id === id
          ? { ...open, waiting: { ...open.waiting, expiresAt }, parked: { seq, durable, deferred, relayed } }
          : open
      return { ...pending, requests: pending.requests.map(park) }
    }
    case "approval/decided":
    case "request/closed": {
      const closed = pending.requests.find(({ waiting }) => waiting.id === event.data.id)
      const approved = event.type === "approval/decided" && event.data.outcome === "allowed-once" && closed?.complete
      const goesOn =
        closed?.callId !== undefined && (approved || isDurable(closed)) ? [{ id: closed.callId, since: time }] : []
      const requests = pending.requests.filter((open) => open !== closed)
      return { ...pending, requests, answered: [...pending.answered, ...goesOn] }
    }
    case "tool/start":
      return without(pending, "answered", [event.data.callId])
    case "tool/result":
      return without(pending, "answered", [event.data.message.callId])
    case "agent/inbox/spliced": {
      const { inserted, removed, promised, target } = event.data
      if (promised !== true) return without(pending, "promised", removed)
      const added = inserted.map(({ id }) => ({ id, since: time, steers: target === "next-step" }))
      return { ...pending, promised: [...pending.promised, ...added] }
    }
    case "user/message":
      return without(pending, "promised", [event.data.id])
    case "turn/end": {
      // Steering starts no turn after one that a limit, a listener or a fault ended.
      const { kind } = event.data.reason
      if (kind === "completed" || kind === "interrupted" || kind === "aborted") return pending
      const steering = pending.promised.filter(({ steers }) => steers).map(({ id }) => id)
      return without(pending, "promised", steering)
    }
    default:
      return pending
  }
}
