import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Notices } from "../../services/Notices.js"
import { describeSqlError } from "../shared/sql/sql.js"

const idleTimeout = "idle_in_transaction_session_timeout"

const changed = (address: URL, name: string, value: string | undefined): URL => {
  const copy = new URL(address)
  if (value === undefined) copy.searchParams.delete(name)
  else copy.searchParams.set(name, value)
  return copy
}

/** PgBouncer refuses the timeout as a start-up parameter. Then each transaction sets it for itself. */
const throughPooler = <R>(
  address: URL,
  open: (href: string) => Effect.Effect<SqlClient, SqlError, R>
): Effect.Effect<SqlClient, SqlError, R> =>
  Effect.catchIf(
    open(address.href),
    (error) => describeSqlError(error).includes(`unsupported startup parameter: ${idleTimeout}`),
    () =>
      Effect.map(open(changed(address, idleTimeout, undefined).href), (sql) => {
        const plain = sql.withTransaction
        const limit = sql`SELECT set_config(${idleTimeout}, ${address.searchParams.get(idleTimeout)}, true)`
        const withTransaction: SqlClient["withTransaction"] = (work) => plain(Effect.zipRight(limit, work))
        return Object.assign(sql, { withTransaction })
      })
  )

/**
 * Connects as `psql` would with the same URL. Its `sslmode=require` encrypts without checking the certificate. Checking
 * is still tried first, and kept if it works, so that a server with a trusted certificate loses nothing.
 */
export const openAsOffered = <R>(
  address: URL,
  open: (href: string) => Effect.Effect<SqlClient, SqlError, R>
): Effect.Effect<SqlClient, SqlError, R> => {
  const { searchParams } = address
  const mode = searchParams.get("sslmode") ?? ""
  if (!["prefer", "require", "verify-ca"].includes(mode) || searchParams.has("uselibpqcompat")) {
    return throughPooler(address, open)
  }
  const hasAuthority = searchParams.has("sslrootcert")
  const asPsql = Effect.gen(function* () {
    const sql = yield* throughPooler(changed(address, "uselibpqcompat", "true"), open)
    const notices = Option.getOrUndefined(yield* Effect.serviceOption(Notices))
    if (notices !== undefined && (mode === "prefer" || !hasAuthority)) {
      const text = `The database's certificate is not trusted. With sslmode=${mode} the connection is encrypted, but the server is not verified. Use sslmode=verify-full&sslrootcert=FILE, or add uselibpqcompat=true to accept this.`
      yield* notices.report({ level: "warning", text })
    }
    return sql
  })
  return Effect.catchIf(
    throughPooler(changed(address, "sslmode", "verify-full"), open),
    (error) => /certificate/i.test(describeSqlError(error)) && (mode !== "verify-ca" || hasAuthority),
    () => asPsql
  )
}
