import { SqlClient } from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import * as PostgresAttachments from "../../../layers/store/attachments/PostgresAttachments.js"
import { connect, settingUp } from "../../../layers/cluster/postgres.js"
import * as PostgresStore from "../../../layers/store/PostgresStore.js"
import { Attachments } from "../../../services/Attachments.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import { Database, type DatabaseError } from "../../../services/Cluster.js"
import { SessionStore } from "../../../services/SessionStore.js"
import { Settings } from "../../../services/Settings.js"

/** For a host's `overrides`: session logs and attachments on PostgreSQL. It makes or updates its tables. */
export const layer = (
  url: Redacted.Redacted
): Layer.Layer<Database | SessionStore | Attachments, ConfigError | DatabaseError, Settings> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const { limits } = yield* Settings
      const sql = yield* connect(url)
      const both = Effect.zip(PostgresStore.make, PostgresAttachments.make(limits.imageBytes))
      const [store, attachments] = yield* settingUp(Effect.provideService(both, SqlClient, sql))
      return Context.make(Database, { pool: sql }).pipe(
        Context.add(SessionStore, store),
        Context.add(Attachments, attachments)
      )
    })
  )
