// The slow half of the file index: the data that needs every event to be read. Each step reads a bounded amount.
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import { digestOf, wordsOf } from "../../shared/log/searchable.js"
import { rowsOf } from "../../shared/sql/sql.js"
import { pageBytes } from "../logFormat.js"
import { eventsIn, identityOf, lineAt, linesAt } from "../logPages.js"
import { unlessUnreadable, withFile } from "../logSummary.js"
import { Header } from "./fileTables.js"
import type { Logs } from "./listLogs.js"
import { pendingColumn, type Reading, readOn, StoredReading } from "./reading.js"
import { asColumn } from "./searchFilter.js"

const logsInOneStep = 32

/** The passage that holds the present title. */
const titleSeq = -1

const Row = Schema.Struct({
  id: Schema.String,
  file: Schema.String,
  size: Schema.Number,
  header: Schema.NullOr(Header),
  bytes: Schema.Number,
  /** The log's size when the reading began at its start, or null before that. */
  read_size: Schema.NullOr(Schema.Number),
  reading: Schema.NullOr(StoredReading)
})
type Row = typeof Row.Type

interface Gain {
  readonly events: ReadonlyArray<SessionEvent>
  readonly reading: Reading
  readonly bytes: number
  readonly isLast: boolean
}

/** `undefined` if what follows in the file is not the log's next events. */
const gainOf = (path: string, { file, size, header, bytes, reading }: Row): Gain | undefined =>
  unlessUnreadable(() =>
    withFile(path, (fd, stats) => {
      if (header === null || identityOf(stats) !== file) return undefined
      const start = bytes || lineAt(fd, 0, size).length
      const lines = linesAt(fd, start, size)
      const read = eventsIn(lines, reading?.nextSeq ?? 0)
      return (
        read && {
          events: read.events,
          reading: readOn(header, read.events, reading ?? undefined),
          bytes: start + read.length,
          isLast: read.length === 0 || start + lines.length >= size
        }
      )
    })
  )

const store = Effect.fnUntraced(function* (sql: SqlClient, row: Row, gain: Gain | undefined, isLast: boolean) {
  const { id, file, size, bytes } = row
  // Update only if no other process has read further meanwhile.
  const stored = yield* sql`
    UPDATE logs SET bytes = ${gain?.bytes ?? 0}, reading = ${gain ? JSON.stringify(gain.reading) : null},
      read_size = ${bytes === 0 ? size : row.read_size}, pending = ${pendingColumn(gain?.reading)},
      behind = ${isLast ? 0 : 1} OR size <> ${size}
    WHERE id = ${id} AND file = ${file} AND bytes = ${bytes} RETURNING id`
  if (stored.length === 0) return
  if (gain === undefined) return yield* sql`DELETE FROM passages WHERE session = ${id}`
  const { title, passages } = digestOf(gain.events)
  if (title !== undefined && bytes > 0) yield* sql`DELETE FROM passages WHERE session = ${id} AND seq = ${titleSeq}`
  const added = title === undefined ? passages : [...passages, { seq: titleSeq, text: title }]
  if (added.length === 0) return
  const rows = JSON.stringify(added.map(({ seq, text }) => [seq, asColumn(text), wordsOf(text).join(" ")]))
  yield* sql`
    INSERT OR IGNORE INTO passages (session, seq, text, words)
    SELECT ${id}, value ->> 0, value ->> 1, value ->> 2 FROM json_each(${rows})`
})

/** Reads some of what the logs have gained, or only that one has. Gives whether there may be more. */
export const readBehind = Effect.fnUntraced(function* (sql: SqlClient, logs: Logs, only: string | undefined) {
  const rows = yield* rowsOf(
    Row,
    sql`
      SELECT id, file, size, header, bytes, read_size, reading FROM logs
      WHERE behind = 1 ${only === undefined ? sql`` : sql`AND id = ${only}`} LIMIT ${logsInOneStep}`
  )
  const writes: Array<Effect.Effect<unknown, unknown>> = []
  let [budget, more] = [pageBytes, rows.length === logsInOneStep]
  for (const row of rows) {
    if (budget <= 0) break
    const gain = gainOf(logs.fileOf(row.id), row)
    // A log that seemed to grow may have been rewritten, so it is damaged only if it fails from its start too.
    const isLast = gain?.isLast ?? (row.bytes === 0 || row.read_size === row.size)
    writes.push(store(sql, row, gain, isLast))
    budget -= (gain?.bytes ?? row.bytes) - row.bytes
    more ||= !isLast
  }
  if (writes.length > 0) yield* sql.withTransaction(Effect.all(writes, { discard: true }))
  return more || writes.length < rows.length
})
