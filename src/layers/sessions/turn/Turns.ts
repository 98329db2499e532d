import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import { noUsage, type UserMessage } from "../../../services/Message.js"
import { isDurable } from "../../../services/Pending.js"
import type { TurnResult } from "../../../services/Session.js"
import type { AbortCause } from "../../../services/SessionEvent.js"
import { resultOf, turnAround } from "../../shared/log/lookBack.js"
import type { SessionRuntime, TurnControl } from "../SessionRuntime.js"
import type { AwaitingCaller, InboxEntry } from "./MessageQueues.js"
import { OpenTurn } from "./OpenTurn.js"
import { holdsServices } from "./Prompter.js"

export const neverRan: TurnResult = { text: "", stopReason: "aborted", steps: 0, usage: noUsage }

/**
 * Runs a session's turns, one at a time. The driver fiber is never interrupted, so every turn is closed in the log;
 * cancelling interrupts the fiber that runs the steps. While a turn waits for a person there is no driver.
 */
export class Turns implements TurnControl {
  #driving = false
  /** Completed the next time that the driver has nothing to do. */
  #rest: Deferred.Deferred<void> | undefined
  #open: OpenTurn | undefined
  #stopped = false
  draining = false
  /** How many callers are waiting in `awaitIdle`. */
  #watchers = 0
  #impatient: WeakSet<AwaitingCaller> | undefined

  constructor(private readonly runtime: SessionRuntime) {}

  /** Takes up the turn that the log has open, without running it. */
  restore(): void {
    if (this.runtime.log.state.turnOpen) this.#open = OpenTurn.restored(this.runtime)
  }

  get busy(): boolean {
    return this.#driving || this.#open !== undefined
  }

  /** Unlike `busy`, false as soon as the last turn's caller can have its result. */
  get running(): boolean {
    return this.#driving ? this.#open !== undefined || this.runtime.inbox.wakes : this.#waitsInInbox
  }

  /** No turn is running, and no caller is waiting for one. */
  get atRest(): boolean {
    const awaited = this.#open?.callers.length || this.runtime.inbox.entries.some(({ callers }) => callers)
    return !this.#driving && this.#watchers === 0 && !awaited
  }

  /** The entry that the open turn was started for. */
  get first(): InboxEntry | undefined {
    return this.#open?.first
  }

  /** The open turn, or a queued one, has services that no log holds. */
  get holdsServices(): boolean {
    return [this.#open, ...this.runtime.inbox.entries].some((turn) => holdsServices(turn?.prompter))
  }

  get abortCause(): AbortCause | undefined {
    return this.#open?.abortCause
  }

  /**
   * Whether callers should keep waiting, because the inbox on this host will answer or expire the open requests.
   */
  get #waitsInInbox(): boolean {
    const { host, log } = this.runtime
    if (this.#open === undefined || this.#stopped || host.desk === undefined) return false
    return !log.state.pending.requests.some(({ parked }) => parked?.deferred)
  }

  #awaitRest(until: () => boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (until()) return Effect.void
      const rest = (this.#rest ??= Deferred.unsafeMake<void>(FiberId.none))
      return Effect.zipRight(Deferred.await(rest), this.#awaitRest(until))
    })
  }

  awaitIdle(): Effect.Effect<void> {
    return Effect.acquireUseRelease(
      Effect.sync(() => this.#watchers++),
      () => this.#awaitRest(() => !this.#driving && !this.#waitsInInbox),
      () => Effect.sync(() => this.#watchers--)
    )
  }

  awaitSettled(): Effect.Effect<TurnResult | undefined> {
    return Effect.map(
      this.#awaitRest(() => !this.#driving && (!this.draining || this.#stopped)),
      () => {
        const last = turnAround(this.runtime.log.events)
        return this.#open?.blocked ?? (last.reason && resultOf(last, last.reason))
      }
    )
  }

  /** Gives the open turn's result to one more caller. False if no turn is open. */
  join(caller: AwaitingCaller): boolean {
    return this.#open?.callers.push(caller) !== undefined
  }

  /** Makes this caller return as soon as a request waits, even in an inbox, where callers usually go on waiting. */
  releaseOnWait(caller: AwaitingCaller): void {
    ;(this.#impatient ??= new WeakSet()).add(caller)
  }

  pauseIfWaiting(): void {
    this.#open?.pauseIfWaiting()
  }

  /** Starts the driver if there is something for it to do and it is not running. */
  wake(): Effect.Effect<void> {
    const start = Effect.suspend(() => {
      if (this.#driving) return Effect.void
      if (!this.#hasWork) return this.#comeToRest()
      this.#driving = true
      return Effect.asVoid(Effect.forkDaemon(Effect.interruptible(this.#drive())))
    })
    return Effect.uninterruptible(start)
  }

  get #hasWork(): boolean {
    const open = this.#open
    if (open?.abortCause !== undefined && !open.isLeftOpen) return true
    return !this.#stopped && !this.draining && (open === undefined ? this.runtime.inbox.wakes : open.canGoOn)
  }

  #drive(): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (!this.#hasWork) {
        this.#driving = false
        return this.#comeToRest()
      }
      const open = (this.#open ??= OpenTurn.begin(this.runtime))
      return Effect.flatMap(
        open.run(() => (this.#open = undefined)),
        () => this.#drive()
      )
    })
  }

  /** Runs when the driver has no work. Callers get `blocked` if the answer may never come to this process. */
  #comeToRest(): Effect.Effect<void> {
    const { inbox, log } = this.runtime
    const [open, rest] = [this.#open, this.#rest]
    this.#rest = undefined
    const leaves = (caller: AwaitingCaller): boolean => !this.#waitsInInbox || this.#impatient?.has(caller) === true
    const callers = open ? [open, ...inbox.entries].flatMap((each) => each.callers?.filter(leaves) ?? []) : []
    if (open === undefined || (this.#waitsInInbox && callers.length === 0))
      return rest ? Effect.asVoid(Deferred.succeed(rest, undefined)) : Effect.void

    const { blocked } = open
    open.callers.push(...open.callers.splice(0).filter((caller) => !leaves(caller)))
    for (const entry of inbox.entries) {
      const staying = entry.callers?.filter((caller) => !leaves(caller))
      entry.callers = staying?.length ? staying : undefined
    }
    inbox.store()
    return Effect.map(Effect.exit(Effect.as(log.flush(), blocked)), (result) => {
      for (const caller of callers) Deferred.unsafeDone(caller, result)
      if (rest) Deferred.unsafeDone(rest, Effect.void)
    })
  }

  /**
   * Removes queued messages whose turn has not started, tells the callers that wait for them, and returns the messages.
   */
  drop(entries: ReadonlyArray<InboxEntry>, cause?: "cancelled" | "withdrawn"): Array<UserMessage> {
    const waiting = entries.filter((entry) => entry !== this.first)
    this.runtime.inbox.remove(waiting, [], cause)
    for (const caller of waiting.flatMap(({ callers }) => callers ?? [])) {
      Deferred.unsafeDone(caller, Effect.succeed(neverRan))
    }
    return waiting.map(({ message }) => message)
  }

  #abort(cause: AbortCause): Effect.Effect<void> {
    const open = this.#open
    if (open === undefined || this.#stopped) return Effect.void
    open.abort(cause)
    return Effect.zipRight(this.wake(), Deferred.await(open.ended))
  }

  cancel(cause: AbortCause, keepInbox: boolean): Effect.Effect<{ readonly dropped: ReadonlyArray<UserMessage> }> {
    return Effect.suspend(() => {
      const { inbox, log } = this.runtime
      const queued = keepInbox ? [] : inbox.entries.filter(({ wakes, target }) => wakes || target === "next-turn")
      // The turn's own message goes too, if the model has not had it yet.
      const unseen = inbox.entries.filter((entry) => entry === this.first).map(({ message }) => message)
      const dropped = [...unseen, ...this.drop(queued, "cancelled")]
      const abandons = this.#open === undefined && log.state.pending.owed !== undefined
      if (abandons) log.append("turn/abandoned", { turn: log.state.turn })
      const stored = dropped.length === 0 && !abandons ? Effect.void : Effect.ignore(log.flushIfIdle())
      return Effect.as(Effect.zipRight(this.#abort(cause), stored), { dropped })
    })
  }

  /** A caller has stopped waiting for the turn that it asked for. */
  withdraw(caller: AwaitingCaller): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.#open?.callers.includes(caller)) return this.#abort("user")
      this.drop(this.runtime.inbox.entries.filter(({ callers }) => callers?.includes(caller)))
      return Effect.void
    })
  }

  drain(within: Duration.DurationInput): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.draining = true
      if (!this.#driving || Duration.toMillis(within) === 0) return Effect.void
      return Effect.asVoid(Effect.timeoutOption(Effect.interruptible(this.#awaitRest(() => !this.#driving)), within))
    })
  }

  /**
   * Stops the session's turns for good. Logged messages, and a turn that waits for a person, stay for a later resume.
   */
  stop(cause: AbortCause): Effect.Effect<void> {
    return Effect.suspend(() => {
      const { inbox, log } = this.runtime
      this.#stopped = true
      this.#open?.shutDown(cause)
      if (!log.state.pending.requests.some(isDurable)) {
        this.drop(inbox.entries.filter(({ durable, callers }) => !durable && callers))
      }
      return Effect.zipRight(this.wake(), this.awaitIdle())
    })
  }
}
