import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import type { Failure } from "./protocol.js"

/** The plugins whose listeners caused the current call. They are not told of it, which would loop for ever. */
export const insideListeners: FiberRef.FiberRef<ReadonlyArray<string>> = FiberRef.unsafeMake<ReadonlyArray<string>>([])

/** One reason for the guest to compute: a call or a timer, with the timers and service calls that follow from it. */
export class Task {
  readonly result = Deferred.unsafeMake<unknown, Failure>(FiberId.none)
  readonly #abandoned = Deferred.unsafeMake<void>(FiberId.none)
  abandoned = false

  constructor(
    readonly listeners: ReadonlyArray<string>,
    /** Somebody is waiting for `result`. */
    public awaited: boolean
  ) {}

  settle(result: Effect.Effect<unknown, Failure>): void {
    this.awaited = false
    Deferred.unsafeDone(this.result, result)
  }

  /** Ends its service calls and timers, and refuses new ones, so that a loop which waits on them ends too. */
  abandon(failure: Failure): void {
    this.abandoned = true
    this.settle(Effect.fail(failure))
    Deferred.unsafeDone(this.#abandoned, Effect.void)
  }

  /** Runs work on this task's behalf, until the task is abandoned. */
  run<A>(work: Effect.Effect<A, Failure>): Effect.Effect<A, Failure> {
    const cancelled = Effect.zipRight(Deferred.await(this.#abandoned), Effect.fail(taskIsOver))
    return Effect.raceFirst(Effect.locally(work, insideListeners, this.listeners), cancelled)
  }
}

export const taskIsOver: Failure = { message: "The call that this work belongs to was cancelled.", code: "ABORTED" }
