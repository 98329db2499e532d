import { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { SessionStoreService, StoredSession, StoreError } from "../../services/SessionStore.js"
import { Integer, migrate, Placement, rowsOf } from "../shared/sql/sql.js"
import { outlineIn, pageIn, pendingSessions, searchSessions } from "./index/postgresIndex.js"
import { insertEvents, listLogs, migrations, readLog, stored, titleIn } from "./postgresTables.js"
import { refuse } from "./refusals.js"

/** How long into an outage a write goes on trying, so that a restart of the database loses nothing of a log. */
const patienceMs = 20_000

const Epoch = Schema.Struct({ epoch: Integer })

/** Each write is one statement, so a process that is paused holds no lock that another would wait for. */
export const make: Effect.Effect<SessionStoreService, unknown, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* migrate("bridle_session_migrations", migrations)
  const me = sql`current_setting('application_name')`
  const unwritten = sql`(writer IS NULL OR writer = ${me}
    OR NOT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = writer))`
  /** The epoch of each session that this process has claimed or is claiming, by session id. */
  const held = new Map<string, number | undefined>()
  let awaySince: number | undefined

  const patiently = <A>(
    attempt: (again: boolean) => Effect.Effect<A, StoreError>,
    again = false
  ): Effect.Effect<A, StoreError> =>
    Effect.matchEffect(attempt(again), {
      onSuccess: (value) => Effect.sync(() => ((awaySince = undefined), value)),
      onFailure: (error) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) =>
          error.reason !== "unavailable" || now - (awaySince ??= now) > patienceMs
            ? error
            : Effect.delay(patiently(attempt, true), "250 millis")
        )
    })

  const exists = (id: string): Effect.Effect<boolean, unknown> =>
    Effect.map(sql`SELECT 1 FROM bridle_sessions WHERE id = ${id}`, (rows) => rows.length > 0)

  const release = (id: string, epoch: number): Effect.Effect<void> =>
    patiently(() =>
      stored(id, sql`UPDATE bridle_sessions SET writer = NULL WHERE id = ${id} AND epoch = ${epoch}`)
    ).pipe(Effect.ignoreLogged, Effect.ensuring(Effect.sync(() => held.delete(id))))

  const hold = (
    id: string,
    whenHeld: "exists" | "locked",
    take: Effect.Effect<number, unknown>
  ): Effect.Effect<number, StoreError, Scope.Scope> =>
    Effect.acquireRelease(
      Effect.suspend(() => {
        if (held.has(id)) return refuse(whenHeld, id)
        held.set(id, undefined)
        return Effect.tapBoth(stored(id, take), {
          onSuccess: (epoch) => Effect.sync(() => held.set(id, epoch)),
          onFailure: () => Effect.sync(() => held.delete(id))
        })
      }),
      (epoch) => release(id, epoch)
    )

  const insert = Effect.fnUntraced(function* ({ header, events }: StoredSession) {
    const { id, parentSession: parent = id } = header
    const delegated = header.origin === "subagent"
    const parentEpoch = delegated ? held.get(parent) : undefined
    // A writer that has lost its claim on a session may not create a subagent of it.
    const allowed: Fragment =
      parentEpoch === undefined
        ? ((yield* Placement) ?? sql`TRUE`)
        : sql`EXISTS (SELECT 1 FROM bridle_sessions WHERE id = ${parent} AND epoch = ${parentEpoch} AND writer IS NOT NULL FOR SHARE)`
    const root = delegated ? sql`COALESCE((SELECT root FROM bridle_sessions WHERE id = ${parent}), ${parent})` : null
    const [row] = yield* rowsOf(
      Epoch,
      sql`
        WITH changed AS (
          INSERT INTO bridle_sessions (id, header, workspace, root, title, writer, epoch, next_seq, updated_at)
          SELECT ${id}, ${JSON.stringify(header)}, ${header.cwd}, ${root}, ${titleIn(events)}, ${me},
            nextval('bridle_epochs'), ${events.length}, ${events.at(-1)?.time ?? header.createdAt}
          WHERE ${allowed}
          ON CONFLICT DO NOTHING RETURNING id, epoch
        ), added AS (${insertEvents(sql, 0, events)})
        SELECT epoch FROM changed`
    )
    return row?.epoch ?? (yield* refuse((yield* exists(id)) ? "exists" : "fenced", id))
  })

  const takeOver = Effect.fnUntraced(function* (id: string) {
    const [row] = yield* rowsOf(
      Epoch,
      sql`
        UPDATE bridle_sessions SET writer = ${me}, epoch = nextval('bridle_epochs')
        WHERE id = ${id} AND ${(yield* Placement) ?? unwritten} RETURNING epoch`
    )
    if (row === undefined) return yield* refuse((yield* exists(id)) ? "locked" : "not-found", id)
    // Revoke the previous writer's claims on subagents too. Repeat, since it may create more during each statement.
    // This process's own claims stay: a subagent is claimed before the parent that is loaded for it.
    yield* Effect.repeat(
      sql`UPDATE bridle_sessions SET writer = NULL WHERE root = ${id} AND id <> ${id} AND writer <> ${me} RETURNING id`,
      { while: (rows) => rows.length > 0 }
    )
    return row.epoch
  })

  const append: SessionStoreService["append"] = (id, { epoch, expectedSeq }, events) => {
    const next = expectedSeq + events.length
    const at = (seq: number): Fragment =>
      sql`id = ${id} AND epoch = ${epoch} AND writer IS NOT NULL AND next_seq = ${seq}`
    const write = sql`
      WITH changed AS (
        UPDATE bridle_sessions SET next_seq = ${next}, title = COALESCE(${titleIn(events)}, title),
          updated_at = COALESCE(${events.at(-1)?.time ?? null}, updated_at)
        WHERE ${at(expectedSeq)} RETURNING id
      ), added AS (${insertEvents(sql, expectedSeq, events)})
      SELECT id FROM changed`
    const attempt = Effect.fnUntraced(function* (again: boolean) {
      if ((yield* write).length > 0) return
      // The try before may have been committed, and only its answer lost.
      if (again && (yield* sql`SELECT 1 FROM bridle_sessions WHERE ${at(next)}`).length > 0) return
      return yield* refuse("fenced", id)
    })
    return patiently((again) => stored(id, attempt(again)))
  }

  const remove = Effect.fnUntraced(function* (id: string) {
    if (held.has(id)) return yield* refuse("locked", id)
    const gone =
      yield* sql`DELETE FROM bridle_sessions WHERE id = ${id} AND ${(yield* Placement) ?? unwritten} RETURNING id`
    if (gone.length === 0) return yield* refuse((yield* exists(id)) ? "locked" : "not-found", id)
  })

  const read: SessionStoreService["read"] = (id) => readLog(sql, id)

  return {
    create: (session) =>
      Effect.map(hold(session.header.id, "exists", insert(session)), (epoch) => ({ ...session, epoch })),
    claim: (id) =>
      Effect.zipWith(hold(id, "locked", takeOver(id)), readLog(sql, id), (epoch, log) => ({ ...log, epoch })),
    append,
    pending: stored(undefined, pendingSessions(sql)),
    search: (query) => stored(undefined, searchSessions(sql, query)),
    read,
    partial: {
      of: read,
      outline: (id) => stored(id, outlineIn(sql, id)),
      page: (id, from) => stored(id, pageIn(sql, id, from))
    },
    list: (query) => listLogs(sql, query),
    delete: (id) => stored(id, remove(id))
  }
})
