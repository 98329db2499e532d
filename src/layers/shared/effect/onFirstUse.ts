import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { cachedOnSuccess } from "./cachedOnSuccess.js"

/**
 * A service whose module is imported, and whose Layer is built, when it is first used. `facade` writes each member
 * in terms of the Effect that gives the real service.
 */
export const onFirstUse = <Id, Service, R>(
  tag: Context.Tag<Id, Service>,
  load: () => Promise<Layer.Layer<Id, never, R>>,
  facade: (service: Effect.Effect<Service>) => Service
): Layer.Layer<Id, never, R> =>
  Layer.scoped(
    tag,
    Effect.gen(function* () {
      const scope = yield* Effect.scope
      const context = yield* Effect.context<R>()
      // Built in a fiber of the host, so that interrupting the first user does not break the service for the others.
      const build = (layer: Layer.Layer<Id, never, R>): Effect.Effect<Fiber.Fiber<Service>> =>
        Layer.buildWithScope(layer, scope).pipe(
          Effect.map(Context.get(tag)),
          Effect.mapInputContext((_: Context.Context<never>) => context),
          Effect.interruptible,
          Effect.forkIn(scope)
        )
      const building = cachedOnSuccess(Effect.flatMap(Effect.promise(load), build))
      // Not `Fiber.join`, which would hand every later user the first one's Context: its Session and its Scope.
      return facade(Effect.flatten(Effect.flatMap(building, Fiber.await)))
    })
  )
