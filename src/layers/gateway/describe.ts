import * as Duration from "effect/Duration"
import { addUsage, noUsage } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import { type CoreEventData, type CoreEventType, is, type SessionEvent, usageOf } from "../../services/SessionEvent.js"
import type { SessionInfo, SessionStatus } from "../../services/SessionOperations.js"
import type { StoredSession } from "../../services/SessionStore.js"
import { noExpiry } from "../../services/Waiting.js"
import { pendingAfter } from "../shared/log/pendingIn.js"

const latest = <Type extends CoreEventType>(
  events: ReadonlyArray<SessionEvent>,
  type: Type
): CoreEventData<Type> | undefined => events.findLast((event) => is(event, type))?.data

export const statusOf = ({ status }: SessionHandle): SessionStatus => (status === "closed" ? "unloaded" : status)

export const describeStored = ({ header, events }: StoredSession): SessionInfo => ({
  header,
  status: "unloaded",
  title: latest(events, "session/title")?.title,
  preset: latest(events, "agent-preset/selected")?.agentPreset ?? header.agentPreset,
  model: latest(events, "model/selected")?.model,
  turn: latest(events, "turn/start")?.turn ?? 0,
  usage: events
    .slice(header.seedLength)
    .flatMap((event) => usageOf(event) ?? [])
    .reduce(addUsage, noUsage),
  nextSeq: events.length,
  waiting: pendingAfter(header, events).requests.filter(({ parked }) => parked).length || undefined
})

export const describeLive = (session: SessionHandle): SessionInfo => ({
  ...describeStored({ header: session.header, events: session.log }),
  status: statusOf(session)
})

export const expiry = (askedAt: number, timeout: Duration.Duration): number =>
  Math.min(askedAt + Duration.toMillis(timeout), noExpiry)
