import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

/** PostgreSQL cannot be reached or set up. The message never holds a password. */
export class DatabaseError extends Data.TaggedError("DatabaseError")<{ readonly message: string }> {}

/** Bridle's own connections to PostgreSQL. They are not for other use, and never stand in for a team's `SqlClient`. */
export class Database extends Context.Tag("bridle/host/Database")<Database, { readonly pool: unknown }>() {}

export interface ClusterNodeService {
  /** Where the other nodes reach this one. */
  readonly address: string
  /** Waits until this node has taken on a share of the sessions, or for 10 seconds. It serves before that too. */
  readonly settled: Effect.Effect<void>
}

/** This process, as a member of its cluster. */
export class ClusterNode extends Context.Tag("bridle/host/ClusterNode")<ClusterNode, ClusterNodeService>() {}
