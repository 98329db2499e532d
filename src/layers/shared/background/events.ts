// What a session's log says of its background work.
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { define, type EventType, type SessionEvent } from "../../../services/SessionEvent.js"
import type { SessionHandle } from "../../../services/Session.js"
import { Waiting } from "../../../services/Waiting.js"

const ignorable = { ignorable: true }

const Started = Schema.Struct({
  id: Schema.String,
  number: Schema.Number,
  label: Schema.String,
  announces: Schema.optional(Schema.Boolean)
})
export const JobStarted: EventType<typeof Started.Type> = define("job/started", Started, ignorable)

const Ended = Schema.Struct({ id: Schema.String, status: Schema.String })
/** Not logged for a job that ends with its session. */
export const JobEnded: EventType<typeof Ended.Type> = define("job/ended", Ended, ignorable)

const BackgroundTask = Schema.Struct({
  messageId: Schema.String,
  sessionId: Schema.String,
  title: Schema.String,
  /** The tool that started the subagent, and that row's settings. */
  tool: Schema.String,
  provider: Schema.String,
  wake: Schema.Boolean,
  continuable: Schema.Boolean
})
/** A message to a background subagent. */
export type BackgroundTask = typeof BackgroundTask.Type

/** From here until its `subagent/answered`, the session is owed an answer. */
export const Asked: EventType<BackgroundTask> = define("subagent/asked", BackgroundTask, ignorable)

const Answer = Schema.Struct({ messageId: Schema.String })
export const Answered: EventType<typeof Answer.Type> = define("subagent/answered", Answer, ignorable)

const Requests = Schema.Struct({ sessionId: Schema.String, waiting: Schema.Array(Waiting) })
/** Logged while the subagent is only waiting for a person. Each event lists all of its open requests. */
export const ParkedTask: EventType<typeof Requests.Type> = define("subagent/waiting", Requests, ignorable)

export type Logged = Pick<SessionHandle, "log" | "header">

/** The session's events, without those that a fork copied from its parent. */
export const ownEvents = ({ log, header }: Logged): ReadonlyArray<SessionEvent> => log.slice(header.seedLength)

export const dataOf = <Data>(session: Logged, { is }: EventType<Data>): Array<Data> =>
  ownEvents(session).flatMap((event) => (is(event) ? [event.data] : []))

/** The tasks that have no answer yet, oldest first. */
export const owedTo = (session: Logged): Array<BackgroundTask> => {
  const answered = new Set(dataOf(session, Answered).map(({ messageId }) => messageId))
  return dataOf(session, Asked).filter(({ messageId }) => !answered.has(messageId))
}

export const parkedBy = (session: Logged, subagentId: string): ReadonlyArray<Waiting> =>
  dataOf(session, ParkedTask).findLast(({ sessionId }) => sessionId === subagentId)?.waiting ?? []

export const startsWork = ({ type }: SessionEvent): boolean => type === JobStarted.type || type === Asked.type

/** Waits for the first such event from `seq` on, or for the session's end. */
export const nextEvent = (session: SessionHandle, seq: number, types: ReadonlyArray<string>): Effect.Effect<unknown> =>
  Stream.runHead(Stream.filter(session.eventsFrom(seq), ({ type }) => types.includes(type)))
