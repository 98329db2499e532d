import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { WebhookError } from "../../../services/Webhooks.js"
import { Integer, rowsOf, Text } from "../../shared/sql/sql.js"
import { idsFor } from "./accept.js"
import { guarded } from "./rows.js"

const Columns = Schema.Record({ key: Schema.String, value: Schema.Unknown })
const Key = Schema.Struct({ id: Schema.String })
const DeliveryRow = Schema.Struct(
  { seq: Integer, source: Schema.String, delivery_id: Schema.String, body_digest: Text },
  Columns
)

const copyOne = Effect.fnUntraced(function* (from: SqlClient, to: SqlClient, key: string) {
  const [found] = yield* rowsOf(DeliveryRow, from`SELECT * FROM bridle_deliveries WHERE id = ${key}`)
  if (found === undefined) return false
  const { seq: _, ...row } = found
  const runs = yield* from`SELECT * FROM bridle_runs WHERE delivery = ${key} ORDER BY seq`

  return yield* Effect.gen(function* () {
    const known = yield* to`
      SELECT 1 FROM bridle_deliveries
      WHERE source = ${row.source} AND (delivery_id = ${row.delivery_id} OR body_digest = ${row.body_digest})`
    if (known.length > 0) return false
    for (const id of new Set([key, ...idsFor(row.source, row.delivery_id)])) {
      const added =
        yield* to`INSERT INTO bridle_deliveries ${to.insert({ ...row, id })} ON CONFLICT DO NOTHING RETURNING seq`
      if (added.length === 0) continue
      for (const { seq: _, ...run } of runs) yield* to`INSERT INTO bridle_runs ${to.insert({ ...run, delivery: id })}`
      return true
    }
    return yield* Effect.fail(`The id ${key} is taken.`)
  }).pipe(to.withTransaction)
})

/**
 * Copies each delivery that `to` does not know, oldest first, whole and with its runs. Both inboxes must have been
 * migrated. Gives, for each delivery, whether it was copied.
 */
export const copyDeliveries = (from: SqlClient, to: SqlClient): Effect.Effect<ReadonlyArray<boolean>, WebhookError> =>
  rowsOf(Key, from`SELECT id FROM bridle_deliveries ORDER BY seq`).pipe(
    Effect.flatMap(Effect.forEach(({ id }) => copyOne(from, to, id))),
    guarded
  )
