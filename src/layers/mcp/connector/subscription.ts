import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Client } from "./sdk.js"

/** How long the first listing waits for the subscription to open, so that no change in between is missed. */
const patience = "1 second"

const reopening = Schedule.exponential("250 millis").pipe(
  Schedule.union(Schedule.spaced("30 seconds")),
  Schedule.resetAfter("5 minutes")
)

/**
 * A modern server announces changes to its lists only on a subscription. This keeps one open until the scope closes,
 * and calls `onGap` whenever changes may have been missed. It gives the means to ask whether one is open now.
 */
export const subscribeToLists = (client: Client, onGap: () => void): Effect.Effect<() => boolean, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { tools, prompts } = client.getServerCapabilities() ?? {}
    const filter = {
      ...(tools?.listChanged && { toolsListChanged: true }),
      ...(prompts?.listChanged && { promptsListChanged: true })
    }
    if (Object.keys(filter).length === 0) return () => false

    const tried = yield* Deferred.make<void>()
    let isOpen = false
    const listen = Effect.gen(function* () {
      const { closed } = yield* Effect.tryPromise((signal) => client.listen(filter, { signal }))
      isOpen = true
      if (!(yield* Deferred.succeed(tried, undefined))) onGap()
      yield* Effect.promise(() => closed)
      isOpen = false
    })
    yield* Effect.ignore(listen).pipe(
      Effect.zipRight(Deferred.succeed(tried, undefined)),
      Effect.repeat(reopening),
      Effect.forkScoped
    )
    yield* Effect.timeoutOption(Deferred.await(tried), patience)
    yield* Deferred.succeed(tried, undefined)
    return () => isOpen
  })
