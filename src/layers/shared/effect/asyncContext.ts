// Effect runs many fibers from one callback, so Node's async context does not follow a fiber unless its scheduler
// restores that context for each task.
import { AsyncLocalStorage } from "node:async_hooks"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import type * as Scheduler from "effect/Scheduler"

type Snapshot = <A>(task: () => A) => A

class BoundScheduler implements Scheduler.Scheduler {
  readonly #inner: Scheduler.Scheduler
  readonly #within: Snapshot

  constructor(inner: Scheduler.Scheduler, within: Snapshot) {
    this.#inner = inner instanceof BoundScheduler ? inner.#inner : inner
    this.#within = within
  }

  shouldYield(fiber: Fiber.RuntimeFiber<unknown, unknown>): number | false {
    return this.#inner.shouldYield(fiber)
  }

  scheduleTask(task: Scheduler.Task, priority: number, fiber?: Fiber.RuntimeFiber<unknown, unknown>): void {
    this.#inner.scheduleTask(() => this.#within(task), priority, fiber)
  }
}

/** Taken as Bridle loads, before any request. */
const atLoad: Snapshot = AsyncLocalStorage.snapshot()

export const isBound = (scheduler: Scheduler.Scheduler): boolean => scheduler instanceof BoundScheduler

/** Runs tasks in no request's context. Each gets a copy, since `enterWith` would change a shared one for everybody. */
export const withoutContext = (scheduler: Scheduler.Scheduler): Scheduler.Scheduler =>
  new BoundScheduler(
    scheduler,
    atLoad(() => AsyncLocalStorage.snapshot())
  )

/**
 * Runs an effect on another scheduler. It yields first, since a scheduler applies only from the fiber's next task.
 * Afterwards it restores the old async context, since the new one would linger.
 */
const onScheduler = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  choose: (current: Scheduler.Scheduler) => Scheduler.Scheduler
): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const before: Snapshot = AsyncLocalStorage.snapshot()
    return Effect.ensuring(
      Effect.locallyWith(Effect.zipRight(Effect.yieldNow(), effect), FiberRef.currentScheduler, choose),
      Effect.async<void>((resume) => before(() => queueMicrotask(() => resume(Effect.void))))
    )
  })

/**
 * Runs an effect, and the turns that it prompts, in the `AsyncLocalStorage` context that is current as this function
 * is called. Call it in the request's own handler, outside any Effect:
 * `runtime.runPromise(Host.bindAsyncContext(program))`.
 */
export const bindAsyncContext = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  const within: Snapshot = AsyncLocalStorage.snapshot()
  return onScheduler(effect, (current) => new BoundScheduler(current, within))
}

/** Runs an effect in its caller's async context if `bindAsyncContext` bound one, and otherwise in none. */
export const inOwnContextOrNone = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime((fiber) => (isBound(fiber.currentScheduler) ? effect : onScheduler(effect, withoutContext)))
