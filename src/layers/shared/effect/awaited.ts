import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { notEffect4 } from "../../../services/effect/effect4.js"

/** What a function that stands in for a service may give. */
export type Eventual<A, E = never> = A | PromiseLike<A> | Effect.Effect<A, E>

const isEffect = <A, E>(given: Eventual<A, E>): given is Effect.Effect<A, E> => Effect.isEffect(given)
const isPromise = <A>(given: A | PromiseLike<A>): given is PromiseLike<A> => Predicate.isPromiseLike(given)

/** A promise that rejects is a defect, as a function that throws is. */
export const awaited = <A, E = never>(given: Eventual<A, E>): Effect.Effect<A, E> => {
  if (isEffect(given)) return given
  return isPromise(given) ? Effect.promise(() => given) : Effect.sync(() => notEffect4(given, "A fake's reply"))
}
