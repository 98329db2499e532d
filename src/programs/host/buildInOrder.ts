import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { buildLayer } from "../../layers/shared/effect/buildLayer.js"

/**
 * Builds a fresh copy of a Layer on the services built so far, and adds its own to them. A chain of
 * `Layer.provideMerge` does the same at many times the cost, which would be most of a host's start-up.
 */
export const thenBuild =
  <Out, E2, In>(layer: Layer.Layer<Out, E2, In>) =>
  <Built, E, R>(
    earlier: Effect.Effect<Context.Context<Built>, E, R>
  ): Effect.Effect<Context.Context<Built | Out>, E | E2, R | Exclude<In, Built> | Scope.Scope> =>
    Effect.flatMap(earlier, (built) =>
      Effect.scopeWith((scope) =>
        Effect.map(
          buildLayer(layer, scope, (outer) => Context.merge(outer, built)),
          (added) => Context.merge(built, added)
        )
      )
    )
