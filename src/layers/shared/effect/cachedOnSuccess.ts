import * as Effect from "effect/Effect"

/**
 * Like `Effect.cached`, but a failure is not kept, so the next use tries again. Uses take turns, and a try that has begun
 * is not interrupted. For loading code, which may fail while the process is short of file descriptors.
 */
export const cachedOnSuccess = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  const lock = Effect.unsafeMakeSemaphore(1)
  let known: Effect.Effect<A> | undefined
  const attempt = Effect.uninterruptible(Effect.tap(effect, (value) => void (known = Effect.succeed(value))))
  return Effect.suspend(() => known ?? lock.withPermits(1)(Effect.suspend(() => known ?? attempt)))
}
