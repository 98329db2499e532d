import { createHash, randomUUID } from "node:crypto"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Delivery } from "../../../services/WebhookDelivery.js"
import type { Admission } from "../../../services/WebhookInbox.js"
import { type Receipt, WebhookError } from "../../../services/Webhooks.js"
import { labelOf } from "../label.js"
import { requeueFailed } from "./history.js"
import { Integer, rowsOf } from "../../shared/sql/sql.js"

const Id = Schema.Struct({ id: Schema.String })
const Count = Schema.Struct({ count: Integer })

/** The record's id is the first of these that no other source has taken. */
export const idsFor = (source: string, deliveryId: string): ReadonlyArray<string> => [
  deliveryId,
  `${deliveryId}~${createHash("sha256").update(source).digest("hex").slice(0, 8)}`
]

/** The unique keys decide what is a duplicate, so two nodes that take one delivery at once agree. Run it in a transaction. */
export const accept = (
  sql: SqlClient,
  delivery: Delivery,
  { rules, reason, maxQueued }: Admission
): Effect.Effect<Receipt, unknown> => {
  const { kind, source, deliveryId, event, receivedAt, bodyDigest = null } = delivery

  const insert = Effect.fnUntraced(function* (id: string, now: number) {
    const row = {
      id,
      kind,
      source,
      delivery_id: deliveryId,
      body_digest: bodyDigest,
      label: labelOf(event),
      from_bot: delivery.fromBot ? 1 : 0,
      reason: reason ?? null,
      received_at: receivedAt,
      seen_at: now,
      event: JSON.stringify(event)
    }
    const added = yield* sql`INSERT INTO bridle_deliveries ${sql.insert(row)} ON CONFLICT DO NOTHING RETURNING seq`
    if (added.length === 0) return undefined
    if (rules.length === 0) return { id, outcome: "ignored" } as const

    const [unfinished] = yield* rowsOf(
      Count,
      sql`SELECT COUNT(DISTINCT delivery) AS count FROM bridle_runs WHERE status IN ('queued', 'running')`
    )
    if (unfinished !== undefined && unfinished.count >= maxQueued) {
      const message = `${maxQueued} deliveries are waiting already (webhooks.maxQueued).`
      return yield* new WebhookError({ reason: "full", message })
    }
    const runs = rules.map((rule) => ({ delivery: id, rule, session_id: `webhook-${randomUUID()}`, updated_at: now }))
    yield* sql`INSERT INTO bridle_runs ${sql.insert(runs)}`
    return { id, outcome: "queued" } as const
  })

  const repeat = Effect.fnUntraced(function* (now: number) {
    const [first] = yield* rowsOf(
      Id,
      sql`
        UPDATE bridle_deliveries SET duplicates = duplicates + 1, seen_at = ${now}
        WHERE seq = COALESCE(
          (SELECT seq FROM bridle_deliveries WHERE source = ${source} AND delivery_id = ${deliveryId}),
          (SELECT seq FROM bridle_deliveries WHERE source = ${source} AND body_digest = ${bodyDigest}))
        RETURNING id`
    )
    if (first === undefined) return undefined
    return { id: first.id, outcome: (yield* requeueFailed(sql, first.id, now)) ? "retried" : "duplicate" } as const
  })

  return Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    for (const id of idsFor(source, deliveryId)) {
      const receipt = (yield* insert(id, now)) ?? (yield* repeat(now))
      if (receipt !== undefined) return receipt
    }
    return yield* new WebhookError({ reason: "unavailable", message: `The id ${deliveryId} is taken.` })
  })
}
