import { expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Layer, Option, Scope } from "effect"
import { buildLayer } from "../../../src/layers/shared/effect/buildLayer.js"

class Given extends Context.Tag("Given")<Given, string>() {}
class Callers extends Context.Tag("Callers")<Callers, string>() {}
class Made extends Context.Tag("Made")<Made, unknown>() {}

// A Layer of one Effect takes a short cut, and a fresh one goes the long way round. Both must behave alike.
const ways = [
  ["one Effect", (layer) => layer],
  ["several parts", Layer.fresh]
]

it.effect.each(ways)("a Layer of %s sees the chosen services and none of its caller's", ([, shape]) =>
  Effect.gen(function* () {
    const seen = Effect.all([Given, Effect.serviceOption(Callers)])
    for (const layer of [Layer.effect(Made, seen), Layer.scoped(Made, seen)]) {
      const built = yield* buildLayer(shape(layer), yield* Scope.make(), () => Context.make(Given, "given"))
      expect(Context.get(built, Made)).toEqual(["given", Option.none()])
      expect(yield* Callers).toBe("caller's")
    }
  }).pipe(Effect.provideService(Callers, "caller's"))
)

it.effect.each(ways)("what a Layer of %s acquires later is released after the Layers built on it", ([, shape]) =>
  Effect.gen(function* () {
    const [scope, released] = [yield* Scope.make(), []]
    const release = (name) => Effect.sync(() => released.push(name))
    const first = yield* buildLayer(shape(Layer.scoped(Made, Effect.scope)), scope, Context.empty)
    yield* buildLayer(shape(Layer.scopedDiscard(Effect.addFinalizer(() => release("second")))), scope, Context.empty)
    yield* Scope.addFinalizer(Context.get(first, Made), release("first"))
    yield* Scope.close(scope, Exit.void)
    expect(released).toEqual(["second", "first"])
  })
)
