import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { withinServices } from "./within.js"

/** What Effect keeps in a Layer that is made of one Effect, as by `Layer.effect` or `Layer.scoped`. */
interface Single<Out, E> {
  readonly _op_layer: "FromEffect" | "Scoped"
  readonly effect: Effect.Effect<Context.Context<Out>, E, unknown>
}

const isSingle = <Out, E, In>(layer: Layer.Layer<Out, E, In>): layer is Layer.Layer<Out, E, In> & Single<Out, E> =>
  "_op_layer" in layer && (layer._op_layer === "FromEffect" || layer._op_layer === "Scoped") && "effect" in layer

/**
 * `Layer.buildWithScope`, with the services that `choose` gives and no others. After a failure, close the scope.
 *
 * A Layer of one Effect has no parts to share, so that Effect is simply run. Effect's bookkeeping for shared parts would
 * cost ten times as much, for each service of a host and each plugin of a session.
 */
export const buildLayer = <Out, E, In>(
  layer: Layer.Layer<Out, E, In>,
  scope: Scope.Scope,
  choose: (outer: Context.Context<never>) => Context.Context<never>
): Effect.Effect<Context.Context<Out>, E> => {
  if (!isSingle(layer)) return withinServices(Layer.buildWithScope(layer, scope), choose)
  if (layer._op_layer === "FromEffect") return withinServices(layer.effect, choose)
  // Give the Layer a child scope, so that resources it acquires later are still released in the Layer's order.
  return Effect.flatMap(Scope.fork(scope, ExecutionStrategy.sequential), (own) =>
    withinServices(layer.effect, (outer) => Context.add(choose(outer), Scope.Scope, own))
  )
}
