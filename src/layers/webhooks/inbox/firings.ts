import type { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { WebhookInboxService } from "../../../services/WebhookInbox.js"
import { Integer, rowsOf } from "../../shared/sql/sql.js"
import { accept } from "./accept.js"
import { guarded } from "./rows.js"

const Handled = Schema.Struct({ handled_until: Integer })
const Unfinished = Schema.Struct({ delivery: Schema.String })

export const makeFirings = (sql: SqlClient): Pick<WebhookInboxService, "openSchedule" | "fire"> => ({
  openSchedule: (id, timing) =>
    Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      const [row] = yield* rowsOf(
        Handled,
        sql`
          INSERT INTO bridle_schedules AS known (id, timing, handled_until) VALUES (${id}, ${timing}, ${now})
          ON CONFLICT (id) DO UPDATE SET timing = EXCLUDED.timing,
            handled_until = CASE WHEN known.timing = EXCLUDED.timing THEN known.handled_until ELSE EXCLUDED.handled_until END
          RETURNING handled_until`
      )
      return row?.handled_until ?? now
    }).pipe(guarded),

  // Writing the schedule's row first makes nodes that fire together take turns.
  fire: (delivery, admission, due) =>
    Effect.gen(function* () {
      const { source: id, receivedAt } = delivery
      if (due === undefined) yield* sql`UPDATE bridle_schedules SET timing = timing WHERE id = ${id}`
      else {
        const won = yield* sql`
          UPDATE bridle_schedules SET handled_until = ${receivedAt} WHERE id = ${id} AND handled_until < ${due} RETURNING id`
        if (won.length === 0) return undefined
      }
      const [earlier] = yield* rowsOf(
        Unfinished,
        sql`SELECT delivery FROM bridle_runs WHERE status IN ('queued', 'running') AND ${sql.in("rule", admission.rules)} LIMIT 1`
      )
      if (earlier !== undefined) return { outcome: "skipped", delivery: earlier.delivery } as const
      return { outcome: "queued", delivery: (yield* accept(sql, delivery, admission)).id } as const
    }).pipe(sql.withTransaction, guarded)
})
