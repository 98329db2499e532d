import * as Migrator from "@effect/sql/Migrator"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { Fragment } from "@effect/sql/Statement"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { ParseError } from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { describeError } from "../text/describeError.js"

/** PostgreSQL's driver gives a BIGINT as text. */
export const Integer = Schema.Union(Schema.Number, Schema.NumberFromString)

export const Text = Schema.NullOr(Schema.String)

export const rowsOf = <A, I>(
  row: Schema.Schema<A, I>,
  query: Effect.Effect<ReadonlyArray<unknown>, SqlError>
): Effect.Effect<ReadonlyArray<A>, SqlError | ParseError> =>
  Effect.flatMap(
    query,
    Effect.forEach((each) => Schema.decodeUnknown(row)(each))
  )

/** The driver's own words, from under the errors that wrap them. */
export const describeSqlError = (error: unknown): string => {
  if (error instanceof AggregateError) return describeSqlError(error.errors[0])
  return Predicate.hasProperty(error, "cause") && error.cause ? describeSqlError(error.cause) : describeError(error)
}

/**
 * Set while a session is opened for a cluster entity: true in the database for as long as this node holds the entity.
 * It gives the right to take the session from any other writer, and without it the node may take nothing.
 */
export class Placement extends Context.Reference<Placement>()("bridle/sql/Placement", {
  defaultValue: (): Fragment | undefined => undefined
}) {}

/** "bridle" in ASCII. */
const schemaLock = 0x627269646c65

/** Changes to the tables, one process at a time: on PostgreSQL even `CREATE TABLE IF NOT EXISTS` can collide. */
export const withSchemaLock = <A, E, R>(
  change: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R | SqlClient> =>
  Effect.flatMap(SqlClient, (sql): Effect.Effect<A, E | SqlError, R> => {
    if (sql.onDialectOrElse({ pg: () => false, orElse: () => true })) return change
    return Effect.scopedWith((scope) =>
      Effect.gen(function* () {
        const connection = yield* Effect.provideService(sql.reserve, Scope.Scope, scope)
        const call = (name: string): Effect.Effect<boolean, SqlError> =>
          Effect.map(connection.executeValues(`SELECT ${name}(${schemaLock})`, []), ([row]) => row?.[0] === true)
        yield* Scope.addFinalizer(scope, Effect.ignore(call("pg_advisory_unlock")))
        yield* Effect.repeat(call("pg_try_advisory_lock"), { until: (taken) => taken, schedule: Schedule.spaced(50) })
        return yield* change
      })
    )
  })

/** Keys are `1_name`, `2_name` and so on. Only ever add to them. `table` records which have run. */
export const migrate = (
  table: string,
  migrations: Readonly<Record<string, Effect.Effect<void, unknown, SqlClient>>>
): Effect.Effect<void, unknown, SqlClient> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* withSchemaLock(Migrator.make({})({ table, loader: Migrator.fromRecord(migrations) }))
    const known = Object.keys(migrations).length
    const newer = yield* sql`SELECT migration_id FROM ${sql(table)} WHERE migration_id > ${known}`
    if (newer.length > 0) {
      return yield* Effect.fail(`Its format is newer than version ${known}, which this Bridle reads. Upgrade Bridle.`)
    }
  })
