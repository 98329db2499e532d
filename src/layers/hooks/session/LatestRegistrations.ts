import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"

/** Registrations that last until the next take their place, or the scope closes. */
export class LatestRegistrations {
  #current: Scope.CloseableScope | undefined

  constructor(readonly scope: Scope.Scope) {}

  /** The new ones are made before the old ones go, so that no call slips between. */
  replace(register: Effect.Effect<unknown, never, Scope.Scope>): Effect.Effect<void> {
    return Effect.uninterruptible(
      Effect.gen(this, function* () {
        const scope = yield* Scope.fork(this.scope, ExecutionStrategy.sequential)
        yield* Scope.extend(register, scope)
        const previous = this.#current
        this.#current = scope
        if (previous !== undefined) yield* Scope.close(previous, Exit.void)
      })
    )
  }
}
