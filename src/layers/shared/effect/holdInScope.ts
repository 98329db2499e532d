import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"

/**
 * `Effect.acquireRelease` for a release that needs no services. That one keeps the fiber's whole Context until the
 * scope closes, and restores it then, at a cost of kilobytes for each idle session.
 */
export const holdInScope = <A, E, R>(
  acquire: Effect.Effect<A, E, R>,
  release: (held: A) => Effect.Effect<unknown>
): Effect.Effect<A, E, R | Scope.Scope> =>
  Effect.uninterruptible(
    Effect.tap(acquire, (held) =>
      Effect.scopeWith((scope) => Scope.addFinalizerExit(scope, () => Effect.uninterruptible(release(held))))
    )
  )
