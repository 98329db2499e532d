import * as Schema from "effect/Schema"
import { isCore, type SessionEvent, type SessionHeader } from "./SessionEvent.js"
import { noExpiry, Waiting } from "./Waiting.js"

export const OpenRequest = Schema.Struct({
  waiting: Waiting,
  /** The call that asked. */
  callId: Schema.optional(Schema.String),
  /** Set once no answerer has it in hand. A `durable` one outlasts its process; a `deferred` one holds no caller. */
  parked: Schema.optional(
    Schema.Struct({ seq: Schema.Number, durable: Schema.Boolean, deferred: Schema.Boolean, relayed: Schema.Boolean })
  ),
  /** An approval that has all that its call needs to run from the log. Release 0.1 logged less. */
  complete: Schema.optional(Schema.Boolean)
})
export type OpenRequest = typeof OpenRequest.Type

const Since = Schema.Struct({ id: Schema.String, since: Schema.Number })

/** What a session still owes, or is owed. It is plain JSON, so that an index can keep it and fold on from there. */
export const Pending = Schema.Struct({
  requests: Schema.Array(OpenRequest),
  /** Calls that were approved, or whose durable request has closed, and which have not gone on yet. */
  answered: Schema.Array(Since),
  /** Waiting messages that a server promised to deliver. */
  promised: Schema.Array(Schema.Struct({ ...Since.fields, steers: Schema.Boolean }))
})
export type Pending = typeof Pending.Type

export const nothingPending: Pending = { requests: [], answered: [], promised: [] }

export const isDurable = ({ parked }: OpenRequest): boolean => parked?.durable === true

/** Whether the open turn is to go on in a later process, and must not be closed as interrupted. */
export const outlastsProcess = ({ requests, answered }: Pending): boolean =>
  answered.length > 0 || requests.some(isDurable)

const without = (pending: Pending, list: "answered" | "promised", ids: ReadonlyArray<string>): Pending =>
  pending[list].some(({ id }) => ids.includes(id))
    ? { ...pending, [list]: pending[list].filter(({ id }) => !ids.includes(id)) }
    : pending

/** The same object if the event changes nothing. */
export const foldPending = (pending: Pending, event: SessionEvent, { id: sessionId }: SessionHeader): Pending => {
  if (!isCore(event)) return pending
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
