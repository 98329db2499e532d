import * as fs from "node:fs"
import * as path from "node:path"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { PendingSession, SessionSearch, SessionSummary } from "../../../services/SessionStore.js"
import { outsideTransaction } from "../../shared/effect/outsideTransaction.js"
import { describeSqlError, rowsOf } from "../../shared/sql/sql.js"
import { connect, inMemory } from "../../shared/sql/sqliteClient.js"
import type { ChangeMarks } from "./ChangeMarks.js"
import { createTables, pendingSessions, readingOf, searchSessions, Stamp, store } from "./fileTables.js"
import { readOn } from "./readOn.js"

/** The logs that an index is of. */
export interface Logs {
  readonly marks: ChangeMarks
  ids(): Promise<ReadonlyArray<string>>
  fileOf(id: string): string
}

/** A new layout gets a new file, since a cache needs no migration. */
const fileName = "sessions-2.db"
/** A log that was copied in, or that release 0.1 wrote to, has no mark. */
const lookAtAllEveryMs = 5 * 60_000

export interface Index {
  readonly pending: Effect.Effect<ReadonlyArray<PendingSession>, unknown>
  readonly search: (query: SessionSearch) => Effect.Effect<ReadonlyArray<SessionSummary>, unknown>
}

const stampOf = (logs: Logs, id: string): Stamp | undefined => {
  const stats = fs.statSync(logs.fileOf(id), { throwIfNoEntry: false })
  if (stats?.isFile() !== true) return undefined
  return { id, file: `${stats.ino}:${stats.birthtimeMs}`, size: stats.size, changed_at: stats.ctimeMs }
}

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

const catchUp = Effect.fnUntraced(function* (sql: SqlClient, logs: Logs, lookAtAll: boolean) {
  const marks = logs.marks.list()
  const all = lookAtAll ? yield* Effect.tryPromise(() => logs.ids()) : []
  const indexed = lookAtAll ? yield* rowsOf(Stamp.pick("id"), sql`SELECT id FROM logs`) : []
  yield* refresh(sql, logs, [...all, ...[...marks, ...indexed].map(({ id }) => id)])
  // A mark goes only once its log is in the index. The second look finds a writer that came and went meanwhile.
  const ended = marks.filter((mark) => mark.ended).map(({ id }) => id)
  for (const id of ended) logs.marks.clear(id)
  yield* refresh(sql, logs, ended)
})

interface Query<A> {
  readonly read: (sql: SqlClient) => Effect.Effect<A, unknown>
  /** It looks for changes in every log, and not only in those that have marks. */
  readonly thorough: boolean
}

/**
 * The index of a folder of logs, in SQLite. It is a cache that readers keep: each query first reads what the logs have
 * gained. One that is damaged is made anew, and one that cannot be written gives way to one in memory.
 */
export const make = (folder: string, logs: Logs): Effect.Effect<Index, never, Scope.Scope> =>
  Effect.gen(function* () {
    const lifetime = yield* Effect.scope
    const turn = yield* Effect.makeSemaphore(1)
    const file = path.join(folder, fileName)
    let open: { sql: SqlClient; scope: Scope.CloseableScope; lookedAt: number } | undefined

    const queryAt = <A>(place: string, { read, thorough }: Query<A>): Effect.Effect<A, unknown> =>
      Effect.gen(function* () {
        if (open === undefined) {
          if (place === file) fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
          const scope = yield* Scope.fork(lifetime, ExecutionStrategy.sequential)
          const connected = Effect.tap(Scope.extend(connect(place), scope), createTables)
          const sql = yield* Effect.onError(connected, () => Scope.close(scope, Exit.void))
          open = { sql, scope, lookedAt: -Infinity }
        }
        const now = yield* Clock.currentTimeMillis
        const lookAtAll = thorough || now - open.lookedAt >= lookAtAllEveryMs
        yield* catchUp(open.sql, logs, lookAtAll)
        if (lookAtAll) open.lookedAt = now
        return yield* read(open.sql)
      }).pipe(
        Effect.catchAllDefect(Effect.fail),
        Effect.tapError(() => Effect.suspend(() => (open ? Scope.close(open.scope, Exit.void) : Effect.void))),
        Effect.tapError(() => Effect.sync(() => (open = undefined)))
      )

    const discard = Effect.try(() => ["", "-wal", "-shm"].forEach((end) => fs.rmSync(file + end, { force: true })))
    const ask = <A>(query: Query<A>): Effect.Effect<A, unknown> =>
      queryAt(file, query).pipe(
        Effect.catchAll((error) =>
          Effect.zipRight(/locked|busy/i.test(describeSqlError(error)) ? Effect.void : discard, queryAt(file, query))
        ),
        Effect.orElse(() => queryAt(inMemory, query)),
        turn.withPermits(1),
        outsideTransaction
      )
    return {
      pending: ask({ read: pendingSessions, thorough: false }),
      search: (query) => ask({ read: (sql) => searchSessions(sql, query), thorough: true })
    }
  })
