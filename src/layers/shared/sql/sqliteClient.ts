import { pathToFileURL } from "node:url"
import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqlClient from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import * as Statement from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"

export const inMemory = ":memory:"

/** The driver is synchronous, so waiting for another process's lock holds up this whole one. */
const pragmas = ["busy_timeout = 1000", "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"]

const openConnection = (file: string): Effect.Effect<Connection, SqlError, Scope.Scope> =>
  Effect.promise(() => import("@effect/sql-libsql/LibsqlClient")).pipe(
    Effect.flatMap(({ make }) => make({ url: file === inMemory ? file : pathToFileURL(file).href })),
    Effect.flatMap(({ reserve }) => reserve),
    Effect.tap((raw) => Effect.forEach(pragmas, (pragma) => raw.executeRaw(`PRAGMA ${pragma}`, []))),
    Effect.catchAllDefect((cause) => new SqlError({ cause })),
    Effect.provide(Reactivity.layer)
  )

/**
 * Calls `onFault` when a statement fails, and rolls back a failed COMMIT. After some faults, such as a full disk,
 * SQLite has already rolled back, so an error from ROLLBACK is ignored: it would hide the first error.
 */
const watched = (raw: Connection, onFault: Effect.Effect<void>): Connection => {
  const rollback = Effect.orElseSucceed(raw.executeUnprepared("ROLLBACK", [], undefined), () => [])
  const watch = <A>(
    statement: Effect.Effect<A, SqlError>,
    cleanUp: Effect.Effect<unknown> = Effect.void
  ): typeof statement => Effect.tapError(statement, () => Effect.zipRight(onFault, cleanUp))
  return {
    execute: (...args) => watch(raw.execute(...args)),
    executeRaw: (...args) => watch(raw.executeRaw(...args)),
    executeValues: (...args) => watch(raw.executeValues(...args)),
    executeStream: (...args) => raw.executeStream(...args),
    executeUnprepared: (text, ...rest) =>
      text === "ROLLBACK"
        ? rollback
        : watch(raw.executeUnprepared(text, ...rest), text === "COMMIT" ? rollback : Effect.void)
  }
}

/**
 * One connection, used by one caller at a time, to work around two faults in libsql. Each of its own transactions takes
 * the connection and leaves it open, and the next connection lacks the pragmas. Also, a failed statement stays in
 * progress and blocks every later commit, so after a fault the connection is replaced.
 */
export const connect = (file: string): Effect.Effect<SqlClient.SqlClient, SqlError, Scope.Scope> =>
  Effect.gen(function* () {
    const turn = yield* Effect.makeSemaphore(1)
    let scope = yield* Scope.make()
    let sound: Connection | undefined
    yield* Effect.addFinalizer(() => Scope.close(scope, Exit.void))
    const onFault = file === inMemory ? Effect.void : Effect.sync(() => (sound = undefined))

    const current = Effect.gen(function* () {
      if (sound !== undefined) return sound
      yield* Scope.close(scope, Exit.void)
      scope = yield* Scope.make()
      return (sound = watched(yield* Scope.extend(openConnection(file), scope), onFault))
    })
    yield* current

    return yield* SqlClient.make({
      // A transaction that cannot get its connection never closes its scope, so release the semaphore here.
      acquirer: Effect.acquireRelease(
        Effect.zipRight(
          turn.take(1),
          Effect.onError(current, () => turn.release(1))
        ),
        () => turn.release(1)
      ),
      compiler: Statement.makeCompilerSqlite(),
      beginTransaction: "BEGIN IMMEDIATE",
      spanAttributes: [["db.system.name", "sqlite"]]
    })
  }).pipe(Effect.provide(Reactivity.layer))
