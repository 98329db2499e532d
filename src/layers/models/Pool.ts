import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { holdInScope } from "../shared/effect/holdInScope.js"
import { afterwards } from "../shared/effect/within.js"

const maxUnused = 256

interface Entry<A> {
  users: number
  readonly making: Effect.Semaphore
  made?: { readonly value: A; readonly scope: Scope.CloseableScope }
}

/**
 * Connections by key. Each is made once, a failure is not kept, and the longest unused is closed when there are too
 * many. `RcMap` would hand one caller's failure to the next, and keep a timer for each.
 */
export class Pool<Key, A> {
  readonly #entries = new Map<Key, Entry<A>>()
  /** Oldest first. */
  readonly #unused = new Set<Key>()

  constructor(private readonly scope: Scope.Scope) {}

  /** It stays open at least until the caller's scope closes. `make` is given the scope that it is to live in. */
  get<E>(key: Key, make: (scope: Scope.Scope) => Effect.Effect<A, E>): Effect.Effect<A, E, Scope.Scope> {
    return Effect.flatMap(
      holdInScope(
        Effect.sync(() => this.#enter(key)),
        (entry) => Effect.suspend(() => this.#leave(key, entry))
      ),
      (entry) => this.#valueOf(entry, make)
    )
  }

  /** Like `get`, but holds the connection only while `work` runs, so that a request needs no scope. */
  use<B, E>(
    key: Key,
    make: (scope: Scope.Scope) => Effect.Effect<A, E>,
    work: (value: A) => Effect.Effect<B, E>
  ): Effect.Effect<B, E> {
    return Effect.uninterruptibleMask((restore) => {
      const entry = this.#enter(key)
      const working = Effect.flatMap(this.#valueOf(entry, make), work)
      return afterwards(restore(working), (exit) => Effect.flatMap(this.#leave(key, entry), () => exit))
    })
  }

  #enter(key: Key): Entry<A> {
    const entry = this.#entries.get(key) ?? { users: 0, making: Effect.unsafeMakeSemaphore(1) }
    this.#entries.set(key, entry)
    this.#unused.delete(key)
    entry.users++
    return entry
  }

  #valueOf<E>(entry: Entry<A>, make: (scope: Scope.Scope) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    return entry.made ? Effect.succeed(entry.made.value) : entry.making.withPermits(1)(this.#make(entry, make))
  }

  #make<E>(entry: Entry<A>, make: (scope: Scope.Scope) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.suspend(() =>
      entry.made
        ? Effect.succeed(entry.made.value)
        : Effect.flatMap(Scope.fork(this.scope, ExecutionStrategy.sequential), (scope) =>
            Effect.onExit(make(scope), (exit) =>
              Exit.isSuccess(exit)
                ? Effect.sync(() => (entry.made = { value: exit.value, scope }))
                : Scope.close(scope, exit)
            )
          )
    )
  }

  #leave(key: Key, entry: Entry<A>): Effect.Effect<void> {
    if (--entry.users > 0) return Effect.void
    if (entry.made === undefined) this.#entries.delete(key)
    else this.#unused.add(key)
    const [oldest] = this.#unused
    if (oldest === undefined || this.#unused.size <= maxUnused) return Effect.void
    const scope = this.#entries.get(oldest)?.made?.scope
    this.#unused.delete(oldest)
    this.#entries.delete(oldest)
    return scope ? Scope.close(scope, Exit.void) : Effect.void
  }
}
