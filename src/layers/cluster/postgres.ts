import * as Reactivity from "@effect/experimental/Reactivity"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import { Database, DatabaseError } from "../../services/Cluster.js"
import { describeSqlError } from "../shared/sql/sql.js"
import { openAsOffered } from "./negotiate.js"

/** In milliseconds. The URL can give others. */
const timeouts = {
  // A node that is paused inside a transaction must not keep its rows locked.
  idle_in_transaction_session_timeout: 5_000,
  // So that a database that has gone silent is a 503 before GitHub stops waiting.
  query_timeout: 8_000
}

const driver = Effect.promise(() => import("@effect/sql-pg/PgClient"))

const parse = (url: Redacted.Redacted): Effect.Effect<URL, ConfigError> => {
  const text = Redacted.value(url).trim()
  // An unescaped "/", "?" or "#" in a password moves the rest of it to where it would be printed.
  const parsed = /^postgres(ql)?:\/\//.test(text) && !/^[^/]*\/\/[^@]*[/?#][^=]*@/.test(text) ? URL.parse(text) : null
  const problem = "Expected postgres://USER:PASSWORD@HOST:PORT/NAME, with any special character percent-encoded."
  return parsed === null ? new ConfigError({ field: "--database", problem }) : Effect.succeed(parsed)
}

/** Gives any fault in setting the database up one type. */
export const settingUp = <A, R>(
  work: Effect.Effect<A, unknown, R>,
  place = "The database"
): Effect.Effect<A, DatabaseError, R> =>
  Effect.catchAllCause(work, (cause) =>
    Cause.isInterruptedOnly(cause)
      ? Effect.interrupt
      : new DatabaseError({ message: `${place} cannot be used: ${describeSqlError(Cause.squash(cause))}` })
  )

/** A pool under an application name of its own, by which other processes tell that this one is alive. */
export const connect = (url: Redacted.Redacted): Effect.Effect<SqlClient, ConfigError | DatabaseError, Scope.Scope> =>
  Effect.gen(function* () {
    const address = yield* parse(url)
    const { make } = yield* driver
    for (const [name, ms] of Object.entries(timeouts)) {
      if (!address.searchParams.has(name)) address.searchParams.set(name, String(ms))
    }
    address.searchParams.set("application_name", `bridle ${crypto.randomUUID()}`)
    const opened = openAsOffered(address, (href) =>
      make({ url: Redacted.make(href), connectTimeout: "8 seconds", minConnections: 1 })
    )
    return yield* settingUp(opened, `The database at ${address.host || "the given socket"}`)
  }).pipe(Effect.provide(Reactivity.layer))

/** The cast is safe, since `Database` only ever holds what `connect` gave. It hides that type from the public API. */
export const pool: Effect.Effect<SqlClient, never, Database> = Effect.map(Database, ({ pool }) => pool as SqlClient)
