import * as fs from "node:fs"
import * as path from "node:path"
import { setImmediate } from "node:timers/promises"
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type { SessionOutline } from "../../../services/Outline.js"
import type { PendingSession, SessionQuery, SessionSearch, SessionSummary } from "../../../services/SessionStore.js"
import { outsideTransaction } from "../../shared/effect/outsideTransaction.js"
import { describeSqlError, rowsOf, Text } from "../../shared/sql/sql.js"
import { connect, inMemory } from "../../shared/sql/sqliteClient.js"
import { isShortage } from "../logSummary.js"
import { createTables, listSessions, outlineIn, pendingSessions, searchSessions } from "./fileTables.js"
import { listLogs, type Logs } from "./listLogs.js"
import { readBehind } from "./readBehind.js"

/** A new layout gets a new file, since a cache needs no migration. */
const fileName = "sessions-3.db"
/** How often to check every log. One that was edited by hand, or appended to by release 0.1, has no change mark. */
const lookAtAllEveryMs = 5 * 60_000
/** Each listing also checks this many of the latest logs, in case they changed with no mark. */
const latestLooked = 100

export interface Index {
  readonly pending: Effect.Effect<ReadonlyArray<PendingSession>, unknown>
  readonly list: (query: SessionQuery) => Effect.Effect<ReadonlyArray<SessionSummary>, unknown>
  readonly search: (query: SessionSearch) => Effect.Effect<ReadonlyArray<SessionSummary>, unknown>
  readonly outline: (id: string) => Effect.Effect<SessionOutline | undefined, unknown>
}

interface Open {
  readonly sql: SqlClient
  readonly scope: Scope.CloseableScope
  /** True for the index file, which other processes use too. False for the fallback in memory. */
  readonly isShared: boolean
  lookedAt: number | undefined
}

const idsOf = (query: Effect.Effect<ReadonlyArray<unknown>, SqlError>): Effect.Effect<Array<string>, unknown> =>
  Effect.map(rowsOf(Schema.Struct({ id: Schema.String }), query), (rows) => rows.map(({ id }) => id))

/** Checks every log for changes. The database's `user_version` is 1 once a full check has finished. */
const lookAtAll = Effect.fnUntraced(function* (open: Open, logs: Logs) {
  const { sql, isShared } = open
  if (isShared && !logs.marks.areComplete) {
    yield* sql`PRAGMA user_version = 0`
    logs.marks.setComplete()
  }
  const all = yield* Effect.tryPromise({ try: () => logs.ids(), catch: (error) => error })
  const [row] = yield* rowsOf(Schema.Struct({ ids: Text }), sql`SELECT group_concat(id, ' ') AS ids FROM logs`)
  yield* listLogs(sql, logs, all.concat(row?.ids?.split(" ") ?? []))
  yield* sql`PRAGMA user_version = 1`
  open.lookedAt = yield* Clock.currentTimeMillis
})

/** Brings the listing up to date: for the logs that have marks and those in `also`, or for all. */
const catchUp = Effect.fnUntraced(function* (open: Open, logs: Logs, also: ReadonlyArray<string> | "all") {
  const { sql, isShared } = open
  const marks = logs.marks.list()
  const [version] = yield* sql`PRAGMA user_version`
  if (also === "all" || !isShared || version?.["user_version"] !== 1 || !logs.marks.areComplete) {
    yield* lookAtAll(open, logs)
  } else yield* listLogs(sql, logs, [...also, ...marks.map(({ id }) => id)])
  if (!isShared) return
  // Clear a mark only once its log is indexed. Then check again, in case a writer came and went in between.
  const ended = marks.filter((mark) => mark.ended).map(({ id }) => id)
  for (const id of ended) logs.marks.clear(id)
  yield* listLogs(sql, logs, ended)
})

interface Query<A> {
  /** Looks for changes. */
  readonly look: (open: Open) => Effect.Effect<unknown, unknown>
  /** The logs whose every event must be in the index first. */
  readonly needs: "none" | "all" | { readonly id: string }
  readonly read: (sql: SqlClient) => Effect.Effect<A, unknown>
}

/**
 * The index of a folder of logs, in SQLite. It is a cache that readers update: each query first reads the logs' new
 * events. A damaged index is rebuilt, and one that cannot be written is replaced by one in memory.
 */
export const make = (folder: string, logs: Logs): Effect.Effect<Index, never, Scope.Scope> =>
  Effect.gen(function* () {
    const lifetime = yield* Effect.scope
    const turn = yield* Effect.makeSemaphore(1)
    const file = path.join(folder, fileName)
    let open: Open | undefined

    const useAt = <A>(place: string, use: (open: Open) => Effect.Effect<A, unknown>): Effect.Effect<A, unknown> =>
      Effect.gen(function* () {
        if (open === undefined) {
          if (place === file) fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
          const scope = yield* Scope.fork(lifetime, ExecutionStrategy.sequential)
          const connected = Effect.tap(Scope.extend(connect(place), scope), createTables)
          const sql = yield* Effect.onError(connected, () => Scope.close(scope, Exit.void))
          open = { sql, scope, isShared: place === file, lookedAt: undefined }
        }
        return yield* use(open)
      }).pipe(
        Effect.catchAllDefect(Effect.fail),
        Effect.tapError(() => Effect.suspend(() => (open ? Scope.close(open.scope, Exit.void) : Effect.void))),
        Effect.tapError(() => Effect.sync(() => (open = undefined)))
      )

    const discard = Effect.try(() => ["", "-wal", "-shm"].forEach((end) => fs.rmSync(file + end, { force: true })))
    const isSound = (error: unknown): boolean => /locked|busy|unable to open/i.test(describeSqlError(error))
    const isOwnFault = (error: unknown): boolean => !isShortage(error)
    const inTurn = <A>(use: (open: Open) => Effect.Effect<A, unknown>): Effect.Effect<A, unknown> =>
      useAt(file, use).pipe(
        Effect.catchIf(isOwnFault, (error) =>
          Effect.zipRight(isSound(error) ? Effect.void : discard, useAt(file, use))
        ),
        Effect.catchIf(isOwnFault, () => useAt(inMemory, use)),
        turn.withPermits(1),
        outsideTransaction
      )

    /** In steps, so that a query which has much to read holds up neither the process nor another query. */
    const ask = <A>({ look, needs, read }: Query<A>): Effect.Effect<A, unknown> =>
      Effect.gen(function* () {
        let looked: Open | undefined
        const step = Effect.fnUntraced(function* (open: Open) {
          if (looked !== open) yield* look(open)
          looked = open
          const more = needs !== "none" && (yield* readBehind(open.sql, logs, needs === "all" ? undefined : needs.id))
          return more ? Option.none() : Option.some(yield* read(open.sql))
        })
        for (;;) {
          const answer = yield* inTurn(step)
          if (Option.isSome(answer)) return answer.value
          yield* Effect.promise(() => setImmediate())
        }
      })

    const lookAtLatest = (open: Open): Effect.Effect<unknown, unknown> =>
      Effect.flatMap(idsOf(open.sql`SELECT id FROM logs ORDER BY updated_at DESC LIMIT ${latestLooked}`), (latest) =>
        catchUp(open, logs, latest.length < latestLooked ? "all" : latest)
      )

    return {
      pending: ask({
        look: (open) =>
          Effect.flatMap(Clock.currentTimeMillis, (now) =>
            catchUp(open, logs, now - (open.lookedAt ?? -Infinity) >= lookAtAllEveryMs ? "all" : [])
          ),
        needs: "all",
        read: pendingSessions
      }),
      list: (query) => ask({ look: lookAtLatest, needs: "none", read: (sql) => listSessions(sql, query) }),
      search: (query) =>
        ask({
          look: (query.limit ?? query.ids) === undefined ? (open) => catchUp(open, logs, "all") : lookAtLatest,
          needs: query.text ? "all" : "none",
          read: (sql) => searchSessions(sql, query)
        }),
      outline: (id) =>
        ask({ look: ({ sql }) => listLogs(sql, logs, [id]), needs: { id }, read: (sql) => outlineIn(sql, id) })
    }
  })
