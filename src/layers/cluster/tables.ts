import { randomBytes } from "node:crypto"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { migrate, rowsOf } from "../shared/sql/sql.js"
import type { Key } from "./transport.js"

/** Of the tables that `@effect/cluster` makes. */
export const prefix = "bridle_cluster"

const migrations = {
  "1_key_calls_and_overviews": Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`CREATE TABLE bridle_runner_key (key BYTEA NOT NULL)`
    yield* sql`INSERT INTO bridle_runner_key VALUES (${randomBytes(32)})`
    yield* sql`CREATE TABLE bridle_calls (id TEXT PRIMARY KEY, started_at TIMESTAMPTZ NOT NULL DEFAULT now())`
    yield* sql`CREATE TABLE bridle_overviews (address TEXT PRIMARY KEY, door TEXT, overview TEXT NOT NULL)`
  })
}

/** Makes the tables if they are not there, and gives the key that runners know each other by. */
export const prepare: Effect.Effect<Key, unknown, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* migrate("bridle_node_migrations", migrations)
  const [row] = yield* rowsOf(Schema.Struct({ key: Schema.Uint8ArrayFromSelf }), sql`SELECT key FROM bridle_runner_key`)
  return row === undefined ? yield* Effect.fail("The table bridle_runner_key is empty.") : Redacted.make(row.key)
})

/** `@effect/cluster` keeps finished messages for good. Nobody waits for the reply to one of ours. */
export const prune = (sql: SqlClient): Effect.Effect<void, unknown> =>
  Effect.all(
    [
      sql`
        WITH finished AS (DELETE FROM bridle_cluster_messages WHERE processed RETURNING id)
        DELETE FROM bridle_cluster_replies WHERE request_id IN (SELECT id FROM finished)`,
      sql`DELETE FROM bridle_calls WHERE started_at < now() - interval '1 day'`,
      sql`DELETE FROM bridle_cluster_runners WHERE last_heartbeat < now() - interval '1 day'`,
      sql`DELETE FROM bridle_overviews WHERE address NOT IN (SELECT address FROM bridle_cluster_runners)`
    ],
    { discard: true }
  )
