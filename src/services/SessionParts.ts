// The parts of a session that a plugin can ask for by themselves. `SessionHandle` is all of them together.
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { TurnLimits } from "./Limits.js"
import type { Message, Usage, UserMessage } from "./Message.js"
import type { PermissionState } from "./Permissions.js"
import type { WatchedEvent } from "./Progress.js"
import type { EventType, InboxTarget, LiveEvent, SessionEvent, SessionHeader } from "./SessionEvent.js"
import type { StoreError } from "./SessionStore.js"

export class SessionError extends Data.TaggedError("SessionError")<{
  readonly reason: "closed" | "already-open" | "not-resumable" | "missing-service" | "invalid-option" | "too-deep"
  readonly sessionId: string
  readonly message: string
}> {}

export interface SessionLogService {
  /** Everything logged so far. */
  readonly log: ReadonlyArray<SessionEvent>
  /**
   * Events from the moment this property is read, with live deltas, until the session closes. A slow reader holds
   * nothing up: it gets every logged event, but deltas may be merged or, far behind, dropped.
   */
  readonly events: Stream.Stream<LiveEvent>
  /** The same, starting at a sequence number. */
  eventsFrom(seq: number): Stream.Stream<LiveEvent>
  /** `eventsFrom` for a `SessionView`: also the reply so far, for a reader that joins late, and running calls' output. */
  watch(seq: number): Stream.Stream<WatchedEvent>
  /**
   * Logs an event of a plugin's own. While a turn runs it is stored with the next batch; otherwise, at once. Data that
   * is not JSON is refused.
   */
  append<Data>(type: EventType<Data>, data: Data): Effect.Effect<void, StoreError>
  /** Waits until all that is logged is stored. */
  readonly flush: Effect.Effect<void, StoreError>
}

export class SessionLog extends Context.Tag("bridle/session/core/SessionLog")<SessionLog, SessionLogService>() {}

export interface SessionHistoryService {
  /** What the model sees, oldest first. */
  readonly history: ReadonlyArray<Message>
  /** Replaces a range of `history`, keeping the log whole. Refused if it would part a call from its result. */
  replaceHistory(
    range: { readonly start: number; readonly count: number },
    messages: ReadonlyArray<Message>
  ): Effect.Effect<void, SessionError | StoreError>
}

export class SessionHistory extends Context.Tag("bridle/session/core/SessionHistory")<
  SessionHistory,
  SessionHistoryService
>() {}

/** What the log says of a session. Each property gives the current value. */
export interface SessionStateService {
  readonly id: string
  readonly header: SessionHeader
  readonly workspace: string
  readonly preset: string
  /** As it was given, else the start of the first prompt. */
  readonly title: string | undefined
  readonly model: string | undefined
  readonly permissions: PermissionState
  readonly limits: TurnLimits
  /** A turn that waits in a server's inbox is `running`. One whose requests were deferred is `idle`. */
  readonly status: "idle" | "running" | "closed"
  /** The number of the open turn, else of the last one. 0 while the session is blank. */
  readonly turn: number
  /** Summed over the whole log, with its subagents' and what `addUsage` was told of. */
  readonly usage: Usage
}

export class SessionState extends Context.Tag("bridle/session/core/SessionState")<
  SessionState,
  SessionStateService
>() {}

export interface QueuedMessage {
  readonly message: UserMessage
  readonly target: InboxTarget
  /** False for injected context, and for what was left from an earlier process. Those wait for the next turn. */
  readonly startsTurn: boolean
}

/** The messages that the model has not seen yet. */
export interface QueueService {
  /** Oldest first. */
  readonly messages: ReadonlyArray<QueuedMessage>
  /** False if no message with this id waits, as when the model has it already. */
  remove(messageId: string): Effect.Effect<boolean, StoreError>
  /** Starts the turns for prompts and steering that an earlier process left. */
  readonly start: Effect.Effect<void>
}
