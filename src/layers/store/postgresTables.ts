import { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type SessionEvent, SessionId } from "../../services/SessionEvent.js"
import { type SessionQuery, type SessionSummary, type StoredSession, StoreError } from "../../services/SessionStore.js"
import { outsideTransaction } from "../shared/effect/outsideTransaction.js"
import { describeSqlError, Integer, rowsOf, Text } from "../shared/sql/sql.js"
import { addIndex, addOutline, addSearch, hasParent } from "./index/postgresIndex.js"
import { headerOf, parseLog } from "./logFormat.js"
import { refuse } from "./refusals.js"

/** Headers, events and titles are JSON text, not `jsonb`, which would reorder keys and refuse a NUL. */
export const migrations = {
  "1_sessions_and_events": Effect.gen(function* () {
    const sql = yield* SqlClient
    // `root` is the session at the top of a subagent's parents. `writer` is the application name of a connection.
    yield* sql`
      CREATE TABLE bridle_sessions (
        id TEXT PRIMARY KEY,
        header TEXT NOT NULL,
        workspace TEXT NOT NULL,
        root TEXT,
        title TEXT,
        writer TEXT,
        epoch BIGINT NOT NULL,
        next_seq INTEGER NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL
      )`
    yield* sql`CREATE INDEX bridle_sessions_root ON bridle_sessions (root) WHERE root IS NOT NULL`
    yield* sql`CREATE INDEX bridle_sessions_updated ON bridle_sessions (updated_at DESC)`
    // One sequence for all, so that an id that is deleted and made again never repeats an epoch.
    yield* sql`CREATE SEQUENCE bridle_epochs`
    yield* sql`
      CREATE TABLE bridle_events (
        session TEXT NOT NULL REFERENCES bridle_sessions (id) ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        event TEXT NOT NULL,
        PRIMARY KEY (session, seq)
      )`
  }),
  "2_index": addIndex,
  "3_search": addSearch,
  "4_outline": addOutline
}

export const stored = <A>(
  sessionId: string | undefined,
  work: Effect.Effect<A, unknown>
): Effect.Effect<A, StoreError> => {
  if (sessionId !== undefined && !Schema.is(SessionId)(sessionId)) return refuse("not-found", sessionId)
  return Effect.mapError(outsideTransaction(work), (cause) => {
    if (cause instanceof StoreError) return cause
    const message = `The session logs in the database cannot be used: ${describeSqlError(cause)}`
    return new StoreError({ reason: "unavailable", sessionId, message, cause })
  })
}

/** The last title among these events, as its column holds it. */
export const titleIn = (events: ReadonlyArray<SessionEvent>): string | null => {
  const data = events.findLast(({ type }) => type === "session/title")?.data
  return Predicate.hasProperty(data, "title") && typeof data.title === "string" ? JSON.stringify(data.title) : null
}

/**
 * Inserts the events for the session in `changed`, which the enclosing statement defines. If that is empty, none are.
 */
export const insertEvents = (sql: SqlClient, firstSeq: number, events: ReadonlyArray<SessionEvent>): Fragment => sql`
  INSERT INTO bridle_events (session, seq, event)
  SELECT changed.id, ${firstSeq} + line.number - 1, line.text
  FROM changed, unnest(string_to_array(${events.map((event) => JSON.stringify(event)).join("\n")}, chr(10)))
    WITH ORDINALITY AS line (text, number)`

const Log = Schema.Struct({ header: Schema.String, events: Text })

export const readLog = (sql: SqlClient, id: string): Effect.Effect<StoredSession, StoreError> =>
  stored(
    id,
    Effect.gen(function* () {
      const [row] = yield* rowsOf(
        Log,
        sql`
          SELECT header, (SELECT string_agg(event || chr(10), '' ORDER BY seq) FROM bridle_events WHERE session = id) AS events
          FROM bridle_sessions WHERE id = ${id}`
      )
      if (row === undefined) return yield* refuse("not-found", id)
      const { header, events } = yield* parseLog(id, `Session ${id}`, Buffer.from(`${row.header}\n${row.events ?? ""}`))
      return { header, events }
    })
  )

const Summary = Schema.Struct({
  id: Schema.String,
  header: Schema.String,
  title: Schema.NullOr(Schema.parseJson(Schema.String)),
  updated_at: Integer
})

const summaryOf = ({ id, header, title, updated_at: updatedAt }: typeof Summary.Type): SessionSummary => {
  const read = headerOf(id, `Session ${id}`, Buffer.from(header))
  return read._tag === "Left"
    ? { id, updatedAt, damaged: read.left.message }
    : { id, updatedAt, header: read.right, title: title ?? undefined }
}

export const listLogs = (
  sql: SqlClient,
  { owner, parent, workspace, subagents = false, offset = 0, limit = Infinity }: SessionQuery = {}
): Effect.Effect<ReadonlyArray<SessionSummary>, StoreError> => {
  // Match the owner in the header's text, since the index's column is not set for a new or damaged log.
  const ownerField = owner === undefined ? "" : `"owner":${JSON.stringify(owner)}`
  const query = sql`
    SELECT id, header, title, updated_at FROM bridle_sessions
    WHERE (${subagents} OR root IS NULL) AND workspace = COALESCE(${workspace ?? null}, workspace)
      AND strpos(header, ${ownerField}) > 0 AND ${hasParent(sql, parent)}
    ORDER BY updated_at DESC, id COLLATE "C" LIMIT ${Number.isFinite(limit) ? limit : null} OFFSET ${offset}`
  return Effect.map(stored(undefined, rowsOf(Summary, query)), (rows) => rows.map(summaryOf))
}

const Place = Schema.Struct({ root: Text, writer: Text })

/** Where a session stands, for a cluster. An id that is not stored is its own root, and is not claimed. */
export const placeOf = (
  sql: SqlClient,
  id: string
): Effect.Effect<{ readonly root: string; readonly claimed: boolean }, StoreError> =>
  Effect.map(stored(id, rowsOf(Place, sql`SELECT root, writer FROM bridle_sessions WHERE id = ${id}`)), ([row]) => ({
    root: row?.root ?? id,
    claimed: typeof row?.writer === "string"
  }))
