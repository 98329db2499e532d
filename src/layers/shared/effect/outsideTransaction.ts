import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** The key of `SqlClient.TransactionConnection`, written out so that a host with no database does not load the module. */
export const transactionKey = "@effect/sql/SqlClient/TransactionConnection"

/**
 * Inside `sql.withTransaction`, every client's queries go to the transaction's connection, even those of a client for
 * another database. This runs an effect as if its caller were in no transaction.
 */
export const outsideTransaction = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime(({ currentContext: { unsafeMap: services } }) =>
    services.has(transactionKey)
      ? Effect.mapInputContext(effect, (_: Context.Context<R>) =>
          Context.unsafeMake<R>(new Map([...services].filter(([key]) => key !== transactionKey)))
        )
      : effect
  )
