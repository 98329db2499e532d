import { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { SessionOutline } from "../../../services/Outline.js"
import { nothingPending, Pending } from "../../../services/Pending.js"
import type { SessionEvent, SessionHeader } from "../../../services/SessionEvent.js"
import type { LogPage, PendingSession, SessionSearch, SessionSummary } from "../../../services/SessionStore.js"
import { digestOf, excerptOf, termsOf, wordsOf } from "../../shared/log/searchable.js"
import { originOf } from "../../shared/log/searchIn.js"
import { Integer, rowsOf, Text } from "../../shared/sql/sql.js"
import { eventOf, headerOf, pageBytes } from "../logFormat.js"
import { outlineOf, pendingColumn, type Reading, readOn, StoredReading } from "./reading.js"
import { asColumn, filtersOf } from "./searchFilter.js"

/** All of the index is a cache: setting `indexed_seq` to -1 has a session read again. */
export const addIndex: Effect.Effect<void, unknown, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`ALTER TABLE bridle_sessions ADD COLUMN indexed_seq INTEGER NOT NULL DEFAULT 0, ADD COLUMN pending TEXT`
  yield* sql`CREATE INDEX bridle_sessions_unindexed ON bridle_sessions (id) WHERE indexed_seq <> next_seq`
  yield* sql`CREATE INDEX bridle_sessions_pending ON bridle_sessions (id) WHERE pending IS NOT NULL`
})

export const addSearch: Effect.Effect<void, unknown, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`
    ALTER TABLE bridle_sessions ALTER COLUMN indexed_seq SET DEFAULT -1,
      ADD COLUMN owner TEXT, ADD COLUMN origin TEXT, ADD COLUMN folder TEXT, ADD COLUMN title_words TSVECTOR`
  yield* sql`UPDATE bridle_sessions SET indexed_seq = -1`
  yield* sql`CREATE INDEX bridle_sessions_owner ON bridle_sessions (owner, updated_at DESC) WHERE owner IS NOT NULL`
  yield* sql`
    CREATE TABLE bridle_passages (
      session TEXT NOT NULL REFERENCES bridle_sessions (id) ON DELETE CASCADE,
      seq INTEGER NOT NULL,
      text TEXT NOT NULL,
      words TSVECTOR NOT NULL,
      PRIMARY KEY (session, seq)
    )`
  yield* sql`CREATE INDEX bridle_passages_words ON bridle_passages USING GIN (words)`
})

export const addOutline: Effect.Effect<void, unknown, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`ALTER TABLE bridle_sessions ADD COLUMN reading TEXT`
  yield* sql`UPDATE bridle_sessions SET indexed_seq = -1`
})

const Stored = Schema.Struct({ id: Schema.String, header: Schema.String, pending: Text })
const Behind = Schema.Struct({ ...Stored.fields, reading: Text, indexed_seq: Integer, next_seq: Integer })
type Behind = typeof Behind.Type
const readPending = Schema.decodeUnknownOption(Schema.parseJson(Pending))

const sessionOf = ({ id, header, pending }: typeof Stored.Type): PendingSession | undefined => {
  const read = Either.getOrUndefined(headerOf(id, `Session ${id}`, Buffer.from(header)))
  return read && { header: read, pending: Option.getOrElse(readPending(pending), () => nothingPending) }
}

const readingOf = ({ reading, indexed_seq: seq }: Behind): Reading | undefined =>
  Option.getOrUndefined(
    Option.filter(Schema.decodeUnknownOption(StoredReading)(reading), ({ nextSeq }) => nextSeq === seq)
  )

/** The events in about a page's bytes, with `undefined` for each row that is not the event which belongs there. */
const eventsFrom = (
  sql: SqlClient,
  id: string,
  from: number
): Effect.Effect<Array<SessionEvent | undefined>, unknown> =>
  Effect.map(
    rowsOf(
      Schema.Struct({ event: Schema.String }),
      sql`
        SELECT event FROM (
          SELECT seq, event, sum(octet_length(event)) OVER (ORDER BY seq) - octet_length(event) AS before
          FROM bridle_events WHERE session = ${id} AND seq >= ${from} AND seq < ${from + 500}
        ) AS next WHERE before < ${pageBytes} ORDER BY seq`
    ),
    (rows) =>
      rows.map((row, index) => {
        const event = eventOf(Buffer.from(row.event))
        return event?.seq === from + index ? event : undefined
      })
  )

/** Takes the next page of a log into the index, and gives how far that got. */
const readPage = Effect.fnUntraced(function* (
  sql: SqlClient,
  row: Behind,
  header: SessionHeader | undefined,
  known: Reading | undefined
) {
  const { id } = row
  const from = known?.nextSeq ?? 0
  const lines = header ? yield* eventsFrom(sql, id, from) : []
  const events = lines.filter((event) => event !== undefined)
  const to = lines.length > 0 ? from + lines.length : row.next_seq
  const read = header && readOn(header, events, known)
  const reading = read && { ...read, nextSeq: to, faulty: read.faulty || read.nextSeq !== to }
  const { title, workspace, passages } = digestOf(events)
  if (passages.length > 0) {
    const rows = passages.map(({ seq, text }) => ({ seq, text: asColumn(text), words: wordsOf(text).join(" ") }))
    yield* sql`
      INSERT INTO bridle_passages (session, seq, text, words)
      SELECT found.id, passage.seq, passage.text, passage.words::tsvector
      FROM (SELECT id FROM bridle_sessions WHERE id = ${id} AND header = ${row.header} FOR KEY SHARE) AS found,
        json_to_recordset(${JSON.stringify(rows)}::text::json) AS passage (seq INTEGER, text TEXT, words TEXT)
      ON CONFLICT DO NOTHING`
  }
  yield* sql`
    UPDATE bridle_sessions SET indexed_seq = ${to}, pending = ${pendingColumn(reading)},
      reading = ${reading ? JSON.stringify(reading) : null},
      owner = ${asColumn(header?.owner)}, origin = ${asColumn(header && originOf(header))},
      folder = COALESCE(${asColumn(workspace)}, folder, ${asColumn(header?.cwd)}),
      title_words = COALESCE(${title === undefined ? null : wordsOf(title.slice(0, 10_000)).join(" ")}::tsvector, title_words)
    WHERE id = ${id} AND header = ${row.header} AND indexed_seq < ${to}`
  return reading
})

const catchUp = Effect.fnUntraced(function* (sql: SqlClient, row: Behind) {
  const header = sessionOf(row)?.header
  let reading = readingOf(row)
  while (reading === undefined || reading.nextSeq < row.next_seq) {
    reading = yield* readPage(sql, row, header, reading)
    if (reading === undefined) break
  }
  return header && reading && outlineOf(header, reading)
})

const rowsWhere = (sql: SqlClient, condition: Fragment): Effect.Effect<ReadonlyArray<Behind>, unknown> =>
  rowsOf(
    Behind,
    sql`SELECT id, header, pending, reading, indexed_seq, next_seq FROM bridle_sessions WHERE ${condition}`
  )

export const outlineIn = (sql: SqlClient, id: string): Effect.Effect<SessionOutline | undefined, unknown> =>
  Effect.flatMap(rowsWhere(sql, sql`id = ${id}`), ([row]) => (row ? catchUp(sql, row) : Effect.succeed(undefined)))

export const pageIn = (sql: SqlClient, id: string, from: number): Effect.Effect<LogPage | undefined, unknown> =>
  Effect.gen(function* () {
    const [row] = yield* rowsWhere(sql, sql`id = ${id}`)
    const header = row && sessionOf(row)?.header
    if (row === undefined || header === undefined) return undefined
    if (from >= row.next_seq) return { header, events: [] }
    const events = yield* eventsFrom(sql, id, from)
    // The session may have been deleted between the two queries, and its id be another's by now.
    const [again] = yield* rowsWhere(sql, sql`id = ${id}`)
    const isWhole = again?.header === row.header && events.length > 0
    return isWhole && events.every((event) => event !== undefined) ? { header, events } : undefined
  })

/** Matches the parent in the header's text, since no column holds it. */
export const hasParent = (sql: SqlClient, parent: string | undefined): Fragment =>
  parent === undefined ? sql`TRUE` : sql`strpos(header, ${`"parentSession":${JSON.stringify(parent)}`}) > 0`

/** Reads what the logs have gained. */
const catchUpAll = (sql: SqlClient): Effect.Effect<void, unknown> =>
  Effect.flatMap(
    rowsWhere(sql, sql`indexed_seq <> next_seq`),
    Effect.forEach((row) => catchUp(sql, row), { concurrency: 2, discard: true })
  )

export const pendingSessions = (sql: SqlClient): Effect.Effect<ReadonlyArray<PendingSession>, unknown> =>
  Effect.gen(function* () {
    yield* catchUpAll(sql)
    const rows = yield* rowsOf(Stored, sql`SELECT id, header, pending FROM bridle_sessions WHERE pending IS NOT NULL`)
    return rows.flatMap((row) => sessionOf(row) ?? [])
  })

const JsonText = Schema.parseJson(Schema.String)
const Match = Schema.Struct({
  ...Stored.fields,
  title: Schema.NullOr(JsonText),
  folder: Schema.NullOr(JsonText),
  updated_at: Integer,
  passage: Schema.NullOr(JsonText)
})

export const searchSessions = (
  sql: SqlClient,
  query: SessionSearch
): Effect.Effect<ReadonlyArray<SessionSummary>, unknown> =>
  Effect.gen(function* () {
    const { offset = 0, limit = Infinity } = query
    const terms = termsOf(query.text)
    if (terms === undefined) return []
    yield* catchUpAll(sql)
    const prefixes = terms.map((term) => sql`${`${term}:*`}::tsquery`)
    const [first] = prefixes
    const conditions = [
      ...filtersOf(sql, query),
      hasParent(sql, query.parent),
      ...prefixes.map(
        (prefix) =>
          sql`(title_words @@ ${prefix} OR id IN (SELECT session FROM bridle_passages WHERE words @@ ${prefix}))`
      )
    ]
    const passage = first
      ? sql`(SELECT text FROM bridle_passages WHERE session = id AND words @@ ${first} ORDER BY seq LIMIT 1)`
      : sql`NULL`
    const rows = yield* rowsOf(
      Match,
      sql`
        SELECT id, header, pending, title, folder, updated_at, ${passage} AS passage FROM bridle_sessions
        WHERE ${sql.and(conditions)}
        ORDER BY updated_at DESC, id COLLATE "C" LIMIT ${Number.isFinite(limit) ? limit : null} OFFSET ${offset}`
    )
    return rows.map((row) => ({
      id: row.id,
      header: sessionOf(row)?.header,
      updatedAt: row.updated_at,
      workspace: row.folder ?? undefined,
      title: row.title ?? undefined,
      excerpt: row.passage === null ? undefined : excerptOf(row.passage, terms[0])
    }))
  })
