import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { isLoggedTurnKey, isTurnKey } from "../../../services/Lifetime.js"
import type { JsonObject } from "../../../services/Message.js"

/** Runs an effect with the turn services that a log holds, if any, in place of all of its caller's. */
export const withTurnServices = <A, E>(effect: Effect.Effect<A, E>, logged: JsonObject = {}): Effect.Effect<A, E> =>
  Effect.mapInputContext(effect, ({ unsafeMap: services }: Context.Context<never>) =>
    Context.unsafeMake(
      new Map([
        ...[...services].filter(([key]) => !isTurnKey(key)),
        ...Object.entries(logged).filter(([key]) => isLoggedTurnKey(key))
      ])
    )
  )
