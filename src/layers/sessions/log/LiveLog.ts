import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import type { ModelDelta } from "../../../services/Models.js"
import type { WatchedEvent } from "../../../services/Progress.js"
import {
  type CoreEventData,
  type BuiltInEventType,
  isBuiltIn,
  type LiveEvent,
  type SessionEvent,
  type SessionHeader
} from "../../../services/SessionEvent.js"
import { type SessionStoreService, type StoredSession, StoreError } from "../../../services/SessionStore.js"
import { holdInScope } from "../../shared/effect/holdInScope.js"
import { InProgress } from "./InProgress.js"
import { LogState } from "./LogState.js"
import { Subscription } from "./Subscription.js"

/**
 * A live session's log. Appending is synchronous, since it happens several times a step; `flush` hands the store
 * whatever has gathered, in one batch.
 */
export class LiveLog {
  readonly header: SessionHeader
  readonly events: Array<SessionEvent> = []
  readonly state: LogState
  ended = false
  inProgress: InProgress | undefined
  /** A turn is running, and will store what is appended with its next batch. */
  batching = false
  #writer: { readonly store: SessionStoreService; readonly epoch: number; stored: number } | undefined
  #subscriptions: Set<Subscription> | undefined
  /**
   * Callbacks to run once the current batch is stored. A plain list, since a Semaphore would be most of a flush's cost.
   */
  #waiting: Array<() => void> | undefined

  constructor(
    { header, events }: StoredSession,
    private readonly clock: Clock.Clock
  ) {
    this.header = header
    this.state = new LogState(header)
    for (const event of events) this.#record(event)
  }

  /** From now on, flushes go to the store, which already has the first `stored` events. */
  attach(store: SessionStoreService, epoch: number, stored: number): void {
    this.#writer = { store, epoch, stored }
  }

  append<Type extends BuiltInEventType>(type: Type, data: CoreEventData<Type>): void {
    this.appendAny(type, data, false)
  }

  appendAny(type: string, data: unknown, ignorable: boolean): void {
    if (this.ended) return
    const event = { type, seq: this.events.length, time: this.clock.unsafeCurrentTimeMillis(), data }
    this.#record(ignorable ? { ...event, ignorable } : event)
    if (this.#subscriptions) for (const subscription of this.#subscriptions) subscription.wake()
  }

  #record(event: SessionEvent): void {
    this.events.push(event)
    if (!isBuiltIn(event)) return
    this.state.apply(event)
    this.inProgress?.logged(event)
    if (event.type === "turn/end" && !this.inProgress?.outputs?.size) this.inProgress = undefined
  }

  publish(delta: ModelDelta): void {
    ;(this.inProgress ??= new InProgress(this.events.length)).addDelta(delta)
    if (this.#subscriptions) for (const subscription of this.#subscriptions) subscription.offer(delta)
  }

  publishOutput(callId: string, text: string): void {
    if (text === "" || !this.state.openCalls.has(callId)) return
    ;(this.inProgress ??= new InProgress(this.events.length)).addOutput(callId, text)
    if (this.#subscriptions) for (const subscription of this.#subscriptions) subscription.outputChanged()
  }

  /** After a failure the events stay queued, and the next flush tries them again. */
  flush(): Effect.Effect<void, StoreError> {
    return Effect.suspend(() => {
      if (this.ended) {
        const message = `Session ${this.header.id} is closed.`
        return new StoreError({ reason: "fenced", sessionId: this.header.id, message })
      }
      if (this.#writer === undefined || this.#writer.stored === this.events.length) return Effect.void
      if (this.#waiting === undefined) return this.#write()
      return Effect.async<void, StoreError>((resume) => {
        const again = (): void => resume(this.flush())
        if (this.#waiting) this.#waiting.push(again)
        else again()
      })
    })
  }

  #write(): Effect.Effect<void, StoreError> {
    return Effect.uninterruptible(
      Effect.suspend(() => {
        const writer = this.#writer
        if (this.#waiting) return this.flush()
        if (writer === undefined || writer.stored === this.events.length) return Effect.void
        const waiting: Array<() => void> = (this.#waiting = [])
        const batch = this.events.slice(writer.stored)
        const at = { epoch: writer.epoch, expectedSeq: writer.stored }
        const done = (stored: number, exit: Exit.Exit<void, StoreError>): Exit.Exit<void, StoreError> => {
          writer.stored += stored
          this.#waiting = undefined
          for (const again of waiting) again()
          return exit
        }
        return Effect.matchCauseEffect(
          Effect.suspend(() => writer.store.append(this.header.id, at, batch)),
          { onSuccess: () => done(batch.length, Exit.void), onFailure: (cause) => done(0, Exit.failCause(cause)) }
        )
      })
    )
  }

  /** How many events the store has. */
  get stored(): number {
    return this.#writer?.stored ?? 0
  }

  /** Like `flush`, and what is stored then survives a power cut. */
  sync(): Effect.Effect<void, StoreError> {
    const store = this.#writer?.store
    return store?.sync === undefined ? this.flush() : Effect.zipRight(this.flush(), store.sync(this.header.id))
  }

  /** Flushes now, unless a turn is running and will store these events with its next batch. */
  flushIfIdle(): Effect.Effect<void, StoreError> {
    return Effect.suspend(() => (this.batching && this.state.turnOpen && !this.ended ? Effect.void : this.flush()))
  }

  end(): void {
    this.ended = true
    if (this.#subscriptions) for (const subscription of this.#subscriptions) subscription.wake()
  }

  stream(from: number): Stream.Stream<LiveEvent> {
    return this.watch(from, false)
  }

  /** Without progress, a subscription gives only logged events and deltas. */
  watch(from: number, withProgress: false): Stream.Stream<LiveEvent>
  watch(from: number, withProgress?: boolean): Stream.Stream<WatchedEvent>
  watch(from: number, withProgress = true): Stream.Stream<WatchedEvent> {
    const subscribe = Effect.sync(() => {
      const subscription = new Subscription(this, Math.max(0, from), withProgress)
      ;(this.#subscriptions ??= new Set()).add(subscription)
      return subscription
    })
    return Stream.unwrapScoped(
      Effect.map(
        holdInScope(subscribe, (subscription) => Effect.sync(() => this.#subscriptions?.delete(subscription))),
        (subscription) => Stream.repeatEffectChunkOption(subscription.next())
      )
    )
  }
}
