import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { nothingPending, Pending } from "../../../services/Pending.js"
import type { PendingSession } from "../../../services/SessionStore.js"
import { isPending, pendingAfter } from "../../shared/log/pendingIn.js"
import { Integer, rowsOf, Text } from "../../shared/sql/sql.js"
import { eventOf, headerOf } from "../logFormat.js"

/** Both columns are a cache: setting `indexed_seq` to 0 has a session read again. */
export const addIndex: Effect.Effect<void, unknown, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`ALTER TABLE bridle_sessions ADD COLUMN indexed_seq INTEGER NOT NULL DEFAULT 0, ADD COLUMN pending TEXT`
  yield* sql`CREATE INDEX bridle_sessions_unindexed ON bridle_sessions (id) WHERE indexed_seq <> next_seq`
  yield* sql`CREATE INDEX bridle_sessions_pending ON bridle_sessions (id) WHERE pending IS NOT NULL`
})

const Stored = Schema.Struct({ id: Schema.String, header: Schema.String, pending: Text })
const Behind = Schema.Struct({ ...Stored.fields, indexed_seq: Integer, next_seq: Integer })
const Line = Schema.Struct({ event: Schema.String })
const readPending = Schema.decodeUnknownOption(Schema.parseJson(Pending))

const sessionOf = ({ id, header, pending }: typeof Stored.Type): PendingSession | undefined => {
  const read = Either.getOrUndefined(headerOf(id, `Session ${id}`, Buffer.from(header)))
  return read && { header: read, pending: Option.getOrElse(readPending(pending), () => nothingPending) }
}

const catchUp = Effect.fnUntraced(function* (sql: SqlClient, row: typeof Behind.Type) {
  const { id, indexed_seq: from, next_seq: to } = row
  const known = sessionOf(from === 0 ? { ...row, pending: null } : row)
  const lines = yield* rowsOf(
    Line,
    sql`SELECT event FROM bridle_events WHERE session = ${id} AND seq >= ${from} AND seq < ${to} ORDER BY seq`
  )
  const events = lines.flatMap(({ event }) => eventOf(Buffer.from(event)) ?? [])
  const pending = known && pendingAfter(known.header, events, known.pending)
  yield* sql`
    UPDATE bridle_sessions SET indexed_seq = ${to}, pending = ${pending && isPending(pending) ? JSON.stringify(pending) : null}
    WHERE id = ${id} AND header = ${row.header} AND indexed_seq < ${to}`
})

/** Reads what the logs have gained, then gives the sessions that have something pending. */
export const pendingSessions = (sql: SqlClient): Effect.Effect<ReadonlyArray<PendingSession>, unknown> =>
  Effect.gen(function* () {
    const behind = yield* rowsOf(
      Behind,
      sql`SELECT id, header, pending, indexed_seq, next_seq FROM bridle_sessions WHERE indexed_seq <> next_seq`
    )
    yield* Effect.forEach(behind, (row) => catchUp(sql, row), { concurrency: 2, discard: true })
    const rows = yield* rowsOf(Stored, sql`SELECT id, header, pending FROM bridle_sessions WHERE pending IS NOT NULL`)
    return rows.flatMap((row) => sessionOf(row) ?? [])
  })
