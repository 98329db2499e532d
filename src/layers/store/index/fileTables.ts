// The tables of the index in SQLite.
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { nothingPending, Pending } from "../../../services/Pending.js"
import { SessionHeader } from "../../../services/SessionEvent.js"
import type { PendingSession, SessionSearch, SessionSummary } from "../../../services/SessionStore.js"
import { isPending } from "../../shared/log/pendingIn.js"
import { excerptOf, termsOf, wordsOf } from "../../shared/log/searchable.js"
import { originOf } from "../../shared/log/searchIn.js"
import { rowsOf } from "../../shared/sql/sql.js"
import type { Gain, Reading } from "./readOn.js"
import { asColumn, filtersOf } from "./searchFilter.js"

const Header = Schema.parseJson(SessionHeader)
const JsonText = Schema.parseJson(Schema.String)

export const Stamp = Schema.Struct({
  id: Schema.String,
  file: Schema.String,
  size: Schema.Number,
  changed_at: Schema.Number
})
export type Stamp = typeof Stamp.Type

/** The passage that holds the present title. */
const titleSeq = -1

export const createTables = (sql: SqlClient): Effect.Effect<unknown, unknown> =>
  Effect.all([
    sql`CREATE TABLE IF NOT EXISTS logs (
      id TEXT PRIMARY KEY, file TEXT NOT NULL, size INTEGER NOT NULL, changed_at REAL NOT NULL,
      header TEXT, bytes INTEGER NOT NULL, next_seq INTEGER NOT NULL, pending TEXT,
      owner TEXT, origin TEXT, folder TEXT, title TEXT, updated_at REAL
    )`,
    sql`CREATE INDEX IF NOT EXISTS logs_pending ON logs (id) WHERE pending IS NOT NULL`,
    sql`CREATE INDEX IF NOT EXISTS logs_updated ON logs (updated_at DESC)`,
    sql`CREATE INDEX IF NOT EXISTS logs_owner ON logs (owner, updated_at DESC)`,
    sql`CREATE INDEX IF NOT EXISTS logs_folder ON logs (folder, updated_at DESC)`,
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

const Row = Schema.Struct({
  header: Schema.NullOr(Header),
  bytes: Schema.Number,
  next_seq: Schema.Number,
  pending: Schema.NullOr(Schema.parseJson(Pending))
})

export const readingOf = (sql: SqlClient, id: string): Effect.Effect<Reading | undefined, unknown> =>
  Effect.map(rowsOf(Row, sql`SELECT * FROM logs WHERE id = ${id}`), ([row]) =>
    row?.header
      ? { header: row.header, bytes: row.bytes, nextSeq: row.next_seq, pending: row.pending ?? nothingPending }
      : undefined
  )

/** Call it in a transaction. Without a `gain`, the log is damaged. */
export const store = Effect.fnUntraced(function* (sql: SqlClient, stamp: Stamp, gain: Gain | undefined) {
  const { id, file, size, changed_at: changedAt } = stamp
  // Another process may have stored a later reading meanwhile.
  if ((yield* sql`SELECT 1 FROM logs WHERE id = ${id} AND file = ${file} AND changed_at > ${changedAt}`).length > 0)
    return
  if (gain?.whole !== false) {
    const header = gain?.header
    yield* sql`DELETE FROM logs WHERE id = ${id}`
    yield* sql`
      INSERT INTO logs (id, file, size, changed_at, bytes, next_seq, header, owner, origin, folder, updated_at)
      VALUES (${id}, ${file}, ${size}, ${changedAt}, 0, 0, ${header ? JSON.stringify(header) : null},
        ${asColumn(header?.owner)}, ${asColumn(header && originOf(header))}, ${asColumn(header?.cwd)}, ${header?.createdAt ?? null})`
  }
  if (gain === undefined) return
  const { title, workspace, passages } = gain.digest
  yield* sql`
    UPDATE logs SET size = ${size}, changed_at = ${changedAt}, bytes = ${gain.bytes}, next_seq = ${gain.nextSeq},
      pending = ${isPending(gain.pending) ? JSON.stringify(gain.pending) : null},
      folder = COALESCE(${asColumn(workspace)}, folder), title = COALESCE(${asColumn(title)}, title),
      updated_at = COALESCE(${gain.updatedAt ?? null}, updated_at)
    WHERE id = ${id}`
  if (title !== undefined && !gain.whole) yield* sql`DELETE FROM passages WHERE session = ${id} AND seq = ${titleSeq}`
  const added = title === undefined ? passages : [...passages, { seq: titleSeq, text: title }]
  if (added.length === 0) return
  const rows = JSON.stringify(added.map(({ seq, text }) => [seq, asColumn(text), wordsOf(text).join(" ")]))
  yield* sql`
    INSERT OR IGNORE INTO passages (session, seq, text, words)
    SELECT logs.id, value ->> 0, value ->> 1, value ->> 2 FROM logs, json_each(${rows}) WHERE logs.id = ${id}`
})

export const pendingSessions = (sql: SqlClient): Effect.Effect<ReadonlyArray<PendingSession>, unknown> =>
  rowsOf(
    Schema.Struct({ header: Header, pending: Schema.parseJson(Pending) }),
    sql`SELECT header, pending FROM logs WHERE pending IS NOT NULL`
  )

const Match = Schema.Struct({
  header: Header,
  title: Schema.NullOr(JsonText),
  folder: JsonText,
  updated_at: Schema.Number,
  passage: Schema.NullOr(JsonText)
})

export const searchSessions = (
  sql: SqlClient,
  query: SessionSearch
): Effect.Effect<ReadonlyArray<SessionSummary>, unknown> => {
  const { offset = 0, limit = Infinity } = query
  const terms = termsOf(query.text)
  if (terms === undefined) return Effect.succeed([])
  const withTerm = terms.map((term) => sql`(SELECT rowid FROM passage_words WHERE passage_words MATCH ${`"${term}"*`})`)
  const [first] = withTerm
  const conditions = [
    ...filtersOf(sql, query),
    ...withTerm.map((numbers) => sql`id IN (SELECT session FROM passages WHERE number IN ${numbers})`)
  ]
  const passage = first
    ? sql`(SELECT text FROM passages WHERE session = id AND seq >= 0 AND +number IN ${first} ORDER BY seq LIMIT 1)`
    : sql`NULL`
  const rows = sql`
    SELECT header, title, folder, updated_at, ${passage} AS passage FROM logs WHERE ${sql.and(conditions)}
    ORDER BY updated_at DESC, id LIMIT ${Number.isFinite(limit) ? limit : -1} OFFSET ${offset}`
  return Effect.map(rowsOf(Match, rows), (found) =>
    found.map(({ header, title, folder, updated_at: updatedAt, passage }) => ({
      id: header.id,
      header,
      updatedAt,
      workspace: folder,
      title: title ?? undefined,
      excerpt: passage === null ? undefined : excerptOf(passage, terms[0])
    }))
  )
}
