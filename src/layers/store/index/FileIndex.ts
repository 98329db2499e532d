import * as fs from "node:fs"
import * as path from "node:path"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { nothingPending, Pending } from "../../../services/Pending.js"
import { SessionHeader } from "../../../services/SessionEvent.js"
import type { PendingSession } from "../../../services/SessionStore.js"
import { isPending } from "../../shared/log/pendingIn.js"
import { describeSqlError, rowsOf } from "../../shared/sql/sql.js"
import { connect, inMemory } from "../../shared/sql/sqliteClient.js"
import type { ChangeMarks } from "./ChangeMarks.js"
import { type Reading, readOn } from "./readOn.js"

/** The logs that an index is of. */
export interface Logs {
  readonly marks: ChangeMarks
  ids(): Promise<ReadonlyArray<string>>
  fileOf(id: string): string
}

/** A new layout gets a new file, since a cache needs no migration. */
const fileName = "sessions-1.db"
/** A log that was copied in, or that release 0.1 wrote to, has no mark. */
const lookAtAllEveryMs = 5 * 60_000

const Header = Schema.parseJson(SessionHeader)
const Row = Schema.Struct({
  header: Schema.NullOr(Header),
  bytes: Schema.Number,
  next_seq: Schema.Number,
  pending: Schema.NullOr(Schema.parseJson(Pending))
})
const Stamp = Schema.Struct({ id: Schema.String, file: Schema.String, size: Schema.Number, changed_at: Schema.Number })
type Stamp = typeof Stamp.Type

const stampOf = (logs: Logs, id: string): Stamp | undefined => {
  const stats = fs.statSync(logs.fileOf(id), { throwIfNoEntry: false })
  if (stats?.isFile() !== true) return undefined
  return { id, file: `${stats.ino}:${stats.birthtimeMs}`, size: stats.size, changed_at: stats.ctimeMs }
}

const createTables = (sql: SqlClient): Effect.Effect<unknown, unknown> =>
  Effect.all([
    sql`CREATE TABLE IF NOT EXISTS logs (
      id TEXT PRIMARY KEY, file TEXT NOT NULL, size INTEGER NOT NULL, changed_at REAL NOT NULL,
      header TEXT, bytes INTEGER NOT NULL, next_seq INTEGER NOT NULL, pending TEXT
    )`,
    sql`CREATE INDEX IF NOT EXISTS logs_pending ON logs (id) WHERE pending IS NOT NULL`
  ])

const readingOf = (sql: SqlClient, id: string): Effect.Effect<Reading | undefined, unknown> =>
  Effect.map(rowsOf(Row, sql`SELECT * FROM logs WHERE id = ${id}`), ([row]) =>
    row?.header
      ? { header: row.header, bytes: row.bytes, nextSeq: row.next_seq, pending: row.pending ?? nothingPending }
      : undefined
  )

/** Another process may have stored a later reading meanwhile. */
const store = (sql: SqlClient, stamp: Stamp, reading: Reading | undefined): Effect.Effect<unknown, unknown> => sql`
  INSERT OR REPLACE INTO logs
  SELECT ${stamp.id}, ${stamp.file}, ${stamp.size}, ${stamp.changed_at},
    ${reading ? JSON.stringify(reading.header) : null}, ${reading?.bytes ?? 0}, ${reading?.nextSeq ?? 0},
    ${reading && isPending(reading.pending) ? JSON.stringify(reading.pending) : null}
  WHERE NOT EXISTS (SELECT 1 FROM logs WHERE id = ${stamp.id} AND file = ${stamp.file} AND changed_at > ${stamp.changed_at})`

/** Brings the rows of these logs up to date. */
const refresh = Effect.fnUntraced(function* (sql: SqlClient, logs: Logs, ids: Iterable<string>) {
  for (const batch of Arr.chunksOf(new Set(ids), 500)) {
    const rows = yield* rowsOf(Stamp, sql`SELECT id, file, size, changed_at FROM logs WHERE ${sql.in("id", batch)}`)
    const known = new Map(rows.map((row) => [row.id, row]))
    const writes: Array<Effect.Effect<unknown, unknown>> = []
    for (const id of batch) {
      const [was, now] = [known.get(id), stampOf(logs, id)]
      if (was?.file === now?.file && was?.size === now?.size && was?.changed_at === now?.changed_at) continue
      if (now === undefined) {
        writes.push(sql`DELETE FROM logs WHERE id = ${id}`)
        continue
      }
      const from = was?.file === now.file && was.size < now.size ? yield* readingOf(sql, id) : undefined
      // One log that cannot be read hides no other.
      writes.push(
        store(sql, now, yield* Effect.promise(() => readOn(id, logs.fileOf(id), from).catch(() => undefined)))
      )
    }
    if (writes.length > 0) yield* sql.withTransaction(Effect.all(writes, { discard: true }))
  }
})

const query = Effect.fnUntraced(function* (sql: SqlClient, logs: Logs, lookAtAll: boolean) {
  const marks = logs.marks.list()
  const all = lookAtAll ? yield* Effect.tryPromise(() => logs.ids()) : []
  const indexed = lookAtAll ? yield* rowsOf(Stamp.pick("id"), sql`SELECT id FROM logs`) : []
  yield* refresh(sql, logs, [...all, ...[...marks, ...indexed].map(({ id }) => id)])
  // A mark goes only once its log is in the index. The second look finds a writer that came and went meanwhile.
  const ended = marks.filter((mark) => mark.ended).map(({ id }) => id)
  for (const id of ended) logs.marks.clear(id)
  yield* refresh(sql, logs, ended)
  const Found = Schema.Struct({ header: Header, pending: Schema.parseJson(Pending) })
  return yield* rowsOf(Found, sql`SELECT header, pending FROM logs WHERE pending IS NOT NULL`)
})

/**
 * The index of a folder of logs, in SQLite. It is a cache that readers keep: each query first reads what the logs have
 * gained. One that is damaged is made anew, and one that cannot be written gives way to one in memory.
 */
export const make = (
  folder: string,
  logs: Logs
): Effect.Effect<Effect.Effect<ReadonlyArray<PendingSession>, unknown>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const lifetime = yield* Effect.scope
    const turn = yield* Effect.makeSemaphore(1)
    const file = path.join(folder, fileName)
    let open: { sql: SqlClient; scope: Scope.CloseableScope; lookedAt: number } | undefined

    const queryAt = (place: string): Effect.Effect<ReadonlyArray<PendingSession>, unknown> =>
      Effect.gen(function* () {
        if (open === undefined) {
          if (place === file) fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
          const scope = yield* Scope.fork(lifetime, ExecutionStrategy.sequential)
          const connected = Effect.tap(Scope.extend(connect(place), scope), createTables)
          const sql = yield* Effect.onError(connected, () => Scope.close(scope, Exit.void))
          open = { sql, scope, lookedAt: -Infinity }
        }
        const now = yield* Clock.currentTimeMillis
        const lookAtAll = now - open.lookedAt >= lookAtAllEveryMs
        const found = yield* query(open.sql, logs, lookAtAll)
        if (lookAtAll) open.lookedAt = now
        return found
      }).pipe(
        Effect.catchAllDefect(Effect.fail),
        Effect.tapError(() => Effect.suspend(() => (open ? Scope.close(open.scope, Exit.void) : Effect.void))),
        Effect.tapError(() => Effect.sync(() => (open = undefined)))
      )

    const discard = Effect.try(() => ["", "-wal", "-shm"].forEach((end) => fs.rmSync(file + end, { force: true })))
    return queryAt(file).pipe(
      Effect.catchAll((error) =>
        Effect.zipRight(/locked|busy/i.test(describeSqlError(error)) ? Effect.void : discard, queryAt(file))
      ),
      Effect.orElse(() => queryAt(inMemory)),
      turn.withPermits(1)
    )
  })
