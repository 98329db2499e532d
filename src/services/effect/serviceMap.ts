// A Context as a map from keys to services. Mounting plugins needs that, since their tags are known only at run time.
import * as Context from "effect/Context"

export const servicesIn = <R>(context: Context.Context<R>): ReadonlyMap<string, unknown> => context.unsafeMap

export const servicesWhere = <R>(
  context: Context.Context<R>,
  keeps: (key: string) => boolean
): Array<[string, unknown]> => [...context.unsafeMap].filter(([key]) => keeps(key))

/** The caller vouches that the services are all that `R` names. The Context takes the map over, without copying it. */
export const contextOf = <R = unknown>(services: Map<string, unknown>): Context.Context<R> =>
  Context.unsafeMake(services)
