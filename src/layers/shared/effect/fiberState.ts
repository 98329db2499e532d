// Taking a fiber's FiberRefs, and giving them to another fiber later.
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import { isBound, withoutContext } from "./asyncContext.js"

/** The FiberRefs come without the services, so that keeping them for days does not keep a whole request in memory. */
export const readFiber = <A>(
  read: (context: Context.Context<never>, refs: FiberRefs.FiberRefs) => A
): Effect.Effect<A> =>
  Effect.withFiberRuntime((fiber) =>
    Effect.succeed(read(fiber.currentContext, FiberRefs.delete(fiber.getFiberRefs(), FiberRef.currentContext)))
  )

/**
 * The FiberRefs for a host to keep. A request may be what builds the host, so its async context is left out if it was
 * bound, or with `isolate`.
 */
export const hostRefs = (isolate: boolean): Effect.Effect<FiberRefs.FiberRefs> =>
  Effect.withFiberRuntime((fiber) => {
    const { currentScheduler: scheduler } = fiber
    const value = isolate || isBound(scheduler) ? withoutContext(scheduler) : scheduler
    const change = { fiberId: fiber.id(), fiberRef: FiberRef.currentScheduler, value }
    return Effect.succeed(FiberRefs.updateAs(fiber.getFiberRefs(), change))
  })

/**
 * Replaces the current fiber's FiberRefs and services. `isolate` also drops an async context that `refs` did not bind.
 */
export const replaceFiberState = (
  refs: FiberRefs.FiberRefs,
  context: Context.Context<unknown>,
  isolate: boolean
): Effect.Effect<void> => {
  const own = FiberRefs.getOrDefault(refs, FiberRef.currentScheduler)
  const scheduler = isolate && !isBound(own) ? withoutContext(own) : own
  const change = Effect.updateFiberRefs((id) =>
    FiberRefs.updateManyAs(refs, {
      forkAs: id,
      entries: [
        [FiberRef.currentContext, [[id, context]]],
        [FiberRef.currentScheduler, [[id, scheduler]]]
      ]
    })
  )
  return isBound(scheduler) ? Effect.zipRight(change, Effect.yieldNow()) : change
}
