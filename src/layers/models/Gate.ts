import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { ModelError } from "../../services/Models.js"
import { afterwards } from "../shared/effect/within.js"

/** After a pause, `first` requests start at once. The number doubles every `stepMs`, to avoid a sudden burst. */
const ramp = { first: 8, stepMs: 100 }

/** A refusal comes sooner than this, so a request that has run for so long is being served. */
const acceptedAfterMs = 2_000

interface Waiter {
  readonly ticket: number
  readonly bell: Effect.Latch
}

/**
 * One model's request queue: first come, first served, a few at a time, and none while the provider asks for a pause.
 */
export class Gate {
  /** How many requests have been answered. */
  successes = 0
  #tickets = 0
  /** The waiting requests, in ticket order. Only the first sets a timer. */
  readonly #line: Array<Waiter> = []
  /** Oldest first. */
  readonly #running = new Set<{ readonly since: number }>()
  #dismissal: { readonly before: number; readonly failure: ModelError } | undefined
  #pause: { readonly until: number; readonly cause: ModelError; admitted: number } | undefined

  constructor(private readonly maxConcurrent: number) {}

  /** A request's place, which it keeps for all its tries. */
  ticket(): number {
    return this.#tickets++
  }

  pause(until: number, cause: ModelError): void {
    if (until > (this.#pause?.until ?? 0)) this.#pause = { until, cause, admitted: 0 }
  }

  /** The pause that is in force, if any. */
  pauseAt(now: number): { readonly until: number; readonly cause: ModelError } | undefined {
    return this.#pause !== undefined && this.#pause.until > now ? this.#pause : undefined
  }

  /** Whether the provider is serving others: it has answered since `successes` was read, or is answering now. */
  isServing(successes: number, now: number): boolean {
    const [oldest] = this.#running
    return this.successes > successes || (oldest !== undefined && now - oldest.since >= acceptedAfterMs)
  }

  /** Fails every request that already has a ticket with `failure`, in place of its next try. */
  dismiss(failure: ModelError): ModelError {
    this.#dismissal = { before: this.#tickets, failure }
    for (const { bell } of this.#line) bell.unsafeOpen()
    return failure
  }

  dismissalOf(ticket: number): ModelError | undefined {
    return this.#dismissal !== undefined && ticket < this.#dismissal.before ? this.#dismissal.failure : undefined
  }

  /** Runs one try when its turn comes. `onFailure` is called before the next in line can start. */
  pass<A>(
    ticket: number,
    attempt: Effect.Effect<A, ModelError>,
    onFailure: (error: ModelError, now: number) => void
  ): Effect.Effect<A, ModelError> {
    return Effect.uninterruptibleMask((restore) =>
      Clock.clockWith((clock) => {
        const run = (): Effect.Effect<A, ModelError> => {
          const running = { since: clock.unsafeCurrentTimeMillis() }
          this.#running.add(running)
          if (this.#pause !== undefined) this.#pause.admitted++
          return afterwards(restore(attempt), (exit) => {
            this.#running.delete(running)
            if (Exit.isSuccess(exit)) this.successes++
            else if (exit.cause._tag === "Fail") onFailure(exit.cause.error, clock.unsafeCurrentTimeMillis())
            this.#line[0]?.bell.unsafeOpen()
            return exit
          })
        }
        const isFree = this.#line.length === 0 && this.#waitMs(clock.unsafeCurrentTimeMillis()) === 0
        if (isFree) return run()

        const waiter: Waiter = { ticket, bell: Effect.unsafeMakeLatch() }
        this.#line.splice(this.#line.findLastIndex((other) => other.ticket < ticket) + 1, 0, waiter)
        const wait = (): Effect.Effect<A, ModelError> =>
          Effect.flatMap(Effect.exit(restore(this.#awaitTurn(waiter, clock))), (exit) => {
            // Another fiber may have run since this one was woken.
            if (Exit.isSuccess(exit) && this.#waitMs(clock.unsafeCurrentTimeMillis()) > 0) return wait()
            const outcome = Exit.isSuccess(exit) ? run() : Effect.failCause(exit.cause)
            this.#line.splice(this.#line.indexOf(waiter), 1)
            this.#line[0]?.bell.unsafeOpen()
            return outcome
          })
        return wait()
      })
    )
  }

  #waitMs(now: number): number {
    if (this.#running.size >= this.maxConcurrent) return Infinity
    if (this.#pause === undefined) return 0
    const { until, admitted } = this.#pause
    const steps = Math.max(0, Math.log2((admitted + 1) / ramp.first))
    return Math.max(0, Math.ceil(until + steps * ramp.stepMs - now))
  }

  #awaitTurn(waiter: Waiter, clock: Clock.Clock): Effect.Effect<void, ModelError> {
    return Effect.suspend(() => {
      const dismissal = this.dismissalOf(waiter.ticket)
      if (dismissal !== undefined) return dismissal
      const waitMs = this.#line[0] === waiter ? this.#waitMs(clock.unsafeCurrentTimeMillis()) : Infinity
      if (waitMs === 0) return Effect.void
      waiter.bell.unsafeClose()
      const woken = waitMs === Infinity ? waiter.bell.await : Effect.timeoutOption(waiter.bell.await, waitMs)
      return Effect.zipRight(woken, this.#awaitTurn(waiter, clock))
    })
  }
}
