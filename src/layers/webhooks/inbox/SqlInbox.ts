import { setImmediate } from "node:timers/promises"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { WebhookInbox, type WebhookInboxService } from "../../../services/WebhookInbox.js"
import type { WebhookError } from "../../../services/Webhooks.js"
import { migrate } from "../../shared/sql/sql.js"
import { accept } from "./accept.js"
import { makeClaims } from "./claims.js"
import { makeFirings } from "./firings.js"
import { makeHistory } from "./history.js"
import { migrations } from "./migrations.js"
import { guarded, whenWoken } from "./rows.js"

/** Small, since SQLite holds up the whole process while it deletes. */
const pruneBatch = 200

const orphaned = "The rule is not registered. Put it back under the same id, then retry."

export const make: Effect.Effect<WebhookInboxService, WebhookError, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* guarded(migrate("bridle_webhook_migrations", migrations))
  return {
    ...makeHistory(sql),
    ...makeClaims(sql),
    ...makeFirings(sql),
    accept: (delivery, admission) => guarded(sql.withTransaction(accept(sql, delivery, admission))),
    releaseAll: guarded(
      Effect.asVoid(
        sql`UPDATE bridle_runs SET status = 'queued', due_at = 0 WHERE status = 'running' AND due_at < ${whenWoken}`
      )
    ),
    failOrphans: (rules, before) =>
      Effect.flatMap(
        Clock.currentTimeMillis,
        (now) => sql`
          UPDATE bridle_runs SET status = 'failed', reason = ${orphaned}, updated_at = ${now}
          WHERE status IN ('queued', 'running') AND plan IS NULL AND updated_at < ${before}
            AND NOT (${sql.in("rule", rules)})`
      ).pipe(Effect.asVoid, guarded),
    prune: (before) =>
      sql`
        DELETE FROM bridle_deliveries WHERE seen_at < ${before} AND seq IN (
          SELECT seq FROM bridle_deliveries WHERE seen_at < ${before} AND NOT EXISTS (
            SELECT 1 FROM bridle_runs
            WHERE delivery = id AND (status IN ('queued', 'running') OR updated_at >= ${before}))
          LIMIT ${pruneBatch})
        RETURNING seq`.pipe(
        Effect.zipLeft(Effect.promise(() => setImmediate())),
        Effect.repeat({ while: (rows) => rows.length === pruneBatch }),
        Effect.asVoid,
        guarded
      )
  }
})

/** On SQLite or PostgreSQL. It migrates its own tables, whose names start with `bridle_`. */
export const layer: Layer.Layer<WebhookInbox, WebhookError, SqlClient> = Layer.effect(WebhookInbox, make)
