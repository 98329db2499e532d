// The tables of the index in SQLite.
import type { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SessionOutline } from "../../../services/Outline.js"
import { Pending } from "../../../services/Pending.js"
import { SessionHeader } from "../../../services/SessionEvent.js"
import type { PendingSession, SessionQuery, SessionSearch, SessionSummary } from "../../../services/SessionStore.js"
import { excerptOf, termsOf } from "../../shared/log/searchable.js"
import { rowsOf } from "../../shared/sql/sql.js"
import { outlineOf, StoredReading } from "./reading.js"
import { asColumn, filtersOf } from "./searchFilter.js"

/** As in a log, a header keeps the fields that this version does not know. */
export const Header: Schema.Schema<SessionHeader, string> = Schema.parseJson(
  SessionHeader.annotations({ parseOptions: { onExcessProperty: "preserve" } })
)
const JsonText = Schema.parseJson(Schema.String)

/** In `logs`, `listLogs` fills the columns up to `folder`, and `readBehind` fills the rest. */
export const createTables = (sql: SqlClient): Effect.Effect<unknown, unknown> =>
  Effect.all([
    // Losing the last changes in a power cut is harmless, since a server checks every log when it starts.
    sql`PRAGMA synchronous = NORMAL`,
    sql`CREATE TABLE IF NOT EXISTS logs (
      id TEXT PRIMARY KEY, file TEXT NOT NULL, size INTEGER NOT NULL, changed_at REAL NOT NULL, scanned INTEGER NOT NULL,
      header TEXT, owner TEXT, origin TEXT, parent TEXT, cwd TEXT,
      updated_at REAL NOT NULL, damaged TEXT, title TEXT, folder TEXT,
      behind INTEGER NOT NULL DEFAULT 1, bytes INTEGER NOT NULL DEFAULT 0, read_size INTEGER, reading TEXT, pending TEXT
    )`,
    sql`CREATE INDEX IF NOT EXISTS logs_behind ON logs (id) WHERE behind = 1`,
    sql`CREATE INDEX IF NOT EXISTS logs_pending ON logs (id) WHERE pending IS NOT NULL`,
    sql`CREATE INDEX IF NOT EXISTS logs_parent ON logs (parent, updated_at DESC) WHERE parent IS NOT NULL`,
    sql`CREATE INDEX IF NOT EXISTS logs_updated ON logs (updated_at DESC)`,
    sql`CREATE INDEX IF NOT EXISTS logs_owner ON logs (owner, updated_at DESC) WHERE owner IS NOT NULL`,
    sql`CREATE INDEX IF NOT EXISTS logs_cwd ON logs (cwd, updated_at DESC)`,
    sql`CREATE INDEX IF NOT EXISTS logs_folder ON logs (folder, updated_at DESC)`,
    sql`CREATE INDEX IF NOT EXISTS logs_folder_origin ON logs (folder, origin, updated_at DESC)`,
    sql`CREATE TABLE IF NOT EXISTS passages (
      number INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES logs (id) ON DELETE CASCADE, seq INTEGER NOT NULL,
      text TEXT NOT NULL, words TEXT NOT NULL, UNIQUE (session, seq)
    )`,
    sql`CREATE VIRTUAL TABLE IF NOT EXISTS passage_words
      USING fts5 (words, content = passages, content_rowid = number, tokenize = ascii, detail = none)`,
    sql`CREATE TRIGGER IF NOT EXISTS passage_added AFTER INSERT ON passages BEGIN
      INSERT INTO passage_words (rowid, words) VALUES (new.number, new.words);
    END`,
    sql`CREATE TRIGGER IF NOT EXISTS passage_removed AFTER DELETE ON passages BEGIN
      INSERT INTO passage_words (passage_words, rowid, words) VALUES ('delete', old.number, old.words);
    END`
  ])

export const outlineIn = (sql: SqlClient, id: string): Effect.Effect<SessionOutline | undefined, unknown> =>
  Effect.map(
    rowsOf(
      Schema.Struct({ header: Header, reading: StoredReading }),
      sql`SELECT header, reading FROM logs WHERE id = ${id} AND reading IS NOT NULL AND damaged IS NULL`
    ),
    ([row]) => row && outlineOf(row.header, row.reading)
  )

export const pendingSessions = (sql: SqlClient): Effect.Effect<ReadonlyArray<PendingSession>, unknown> =>
  rowsOf(
    Schema.Struct({ header: Header, pending: Schema.parseJson(Pending) }),
    sql`SELECT header, pending FROM logs WHERE pending IS NOT NULL`
  )

const Match = Schema.Struct({
  id: Schema.String,
  header: Schema.NullOr(Header),
  title: Schema.NullOr(JsonText),
  folder: Schema.NullOr(JsonText),
  damaged: Schema.NullOr(JsonText),
  updated_at: Schema.Number,
  passage: Schema.NullOr(JsonText)
})
type Match = typeof Match.Type

const select = (
  sql: SqlClient,
  { parent, offset = 0, limit = Infinity }: SessionQuery,
  conditions: ReadonlyArray<Fragment>,
  passage: Fragment = sql`NULL`
): Effect.Effect<ReadonlyArray<Match>, unknown> =>
  rowsOf(
    Match,
    sql`
      SELECT id, header, title, folder, damaged, updated_at, ${passage} AS passage FROM logs
      WHERE ${sql.and(parent === undefined ? conditions : [...conditions, sql`parent = ${parent}`])}
      ORDER BY updated_at DESC, id LIMIT ${Number.isFinite(limit) ? limit : -1} OFFSET ${offset}`
  )

const summaryOf = ({ id, header, title, damaged, updated_at: updatedAt }: Match): SessionSummary => ({
  id,
  updatedAt,
  ...(header && { header }),
  title: title ?? undefined,
  ...(damaged !== null && { damaged })
})

export const listSessions = (
  sql: SqlClient,
  query: SessionQuery
): Effect.Effect<ReadonlyArray<SessionSummary>, unknown> => {
  const { owner, subagents, workspace } = query
  const conditions = filtersOf(sql, { owner, subagents, damaged: true })
  if (workspace !== undefined) conditions.push(sql`cwd = ${asColumn(workspace)}`)
  return Effect.map(select(sql, query, conditions), (found) => found.map(summaryOf))
}

export const searchSessions = (
  sql: SqlClient,
  query: SessionSearch
): Effect.Effect<ReadonlyArray<SessionSummary>, unknown> => {
  const { idPrefix, damaged } = query
  const terms = termsOf(query.text)
  if (terms === undefined) return Effect.succeed([])
  const withTerm = terms.map((term) => sql`(SELECT rowid FROM passage_words WHERE passage_words MATCH ${`"${term}"*`})`)
  const [first] = withTerm
  const conditions = [
    ...filtersOf(sql, query),
    ...(damaged ? [] : [sql`damaged IS NULL`]),
    // A range lets SQLite use the key. No id has a character past the tilde.
    ...(idPrefix ? [sql`id BETWEEN ${idPrefix} AND ${`${idPrefix}~`}`] : []),
    ...withTerm.map((numbers) => sql`id IN (SELECT session FROM passages WHERE number IN ${numbers})`)
  ]
  const passage =
    first &&
    sql`(SELECT text FROM passages WHERE session = id AND seq >= 0 AND +number IN ${first} ORDER BY seq LIMIT 1)`
  return Effect.map(select(sql, query, conditions, passage), (found) =>
    found.map((row) => ({
      ...summaryOf(row),
      workspace: row.folder ?? undefined,
      excerpt: row.passage === null ? undefined : excerptOf(row.passage, terms[0])
    }))
  )
}
