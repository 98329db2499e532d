import type { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type Delivery, LoggedDelivery } from "../../../services/WebhookDelivery.js"
import type { ClaimOptions, RunClaim, Settlement, WebhookInboxService } from "../../../services/WebhookInbox.js"
import { SessionPlan } from "../../../services/WebhookRunner.js"
import type { WebhookError } from "../../../services/Webhooks.js"
import { shortText } from "../label.js"
import { Integer, rowsOf, Text } from "../../shared/sql/sql.js"
import { guarded, StoredEvent, StoredWaiting, whenWoken } from "./rows.js"

const reasonLength = 2_000

const ClaimRow = Schema.Struct({
  run: Integer,
  epoch: Integer,
  id: Schema.String,
  rule: Schema.String,
  session_id: Schema.String,
  retries: Integer,
  round: Integer,
  opened: Integer,
  waiting: Text,
  plan: Schema.NullOr(Schema.parseJson(SessionPlan))
})

const WaitingRow = Schema.Struct({ run: Integer, epoch: Integer, waiting: StoredWaiting })

const DeliveryRow = Schema.Struct({
  kind: Schema.String,
  source: Schema.String,
  delivery_id: Schema.String,
  body_digest: Text,
  from_bot: Integer,
  received_at: Integer,
  event: StoredEvent
})

type Claims = Pick<
  WebhookInboxService,
  "claimDelivery" | "claimSession" | "renew" | "markOpened" | "settle" | "waitingRuns" | "wakeRun"
>

export const makeClaims = (sql: SqlClient): Claims => {
  const skipLocked = sql.literal(sql.onDialectOrElse({ pg: () => "FOR UPDATE SKIP LOCKED", orElse: () => "" }))

  const claim = Effect.fnUntraced(function* (stage: Fragment, { leaseMs, except }: ClaimOptions) {
    const now = yield* Clock.currentTimeMillis
    const oldest = sql`
      SELECT seq FROM bridle_runs AS run
      WHERE status IN ('queued', 'running') AND ${stage} AND due_at <= ${now} AND NOT (${sql.in("seq", except)})
      ORDER BY seq LIMIT 1`
    // Looking first keeps an idle worker from taking SQLite's write lock.
    if ((yield* oldest).length === 0) return undefined
    const [row] = yield* rowsOf(
      ClaimRow,
      sql`
        UPDATE bridle_runs SET status = 'running', epoch = epoch + 1, due_at = ${now + leaseMs}, updated_at = ${now}
        WHERE seq = (${oldest} ${skipLocked})
        RETURNING seq AS run, epoch, delivery AS id, rule, session_id, retries, round, opened, waiting, plan`
    )
    if (row === undefined) return undefined
    const { session_id, plan, round, opened, waiting, ...held } = row
    return {
      held: { ...held, sessionId: session_id },
      plan,
      attempt: { round, waited: waiting !== null, opened: opened === 1 }
    }
  })

  const change = (
    { run, epoch }: Pick<RunClaim, "run" | "epoch">,
    set: (now: number) => Fragment
  ): Effect.Effect<boolean, WebhookError> =>
    Clock.currentTimeMillis.pipe(
      Effect.flatMap(
        (now) => sql`
          UPDATE bridle_runs SET ${set(now)}, updated_at = ${now}
          WHERE seq = ${run} AND epoch = ${epoch} AND status = 'running'
          RETURNING seq`
      ),
      Effect.map((rows) => rows.length > 0),
      guarded
    )

  const columnsOf = (settlement: Settlement, now: number): Fragment => {
    switch (settlement.kind) {
      case "planned": {
        const { plan } = settlement
        return sql`
          status = 'queued', due_at = 0, plan = ${JSON.stringify(plan)}, thread = ${plan.thread?.name ?? null},
          thread_session = ${plan.thread ? plan.sessionId : null}`
      }
      case "released":
        return sql`status = 'queued', due_at = 0`
      case "postponed":
        return sql`
          status = 'queued', due_at = ${Math.ceil(now + settlement.delayMs)}, retries = retries + 1,
          reason = ${shortText(settlement.reason, reasonLength)}`
      case "waiting":
        // Raise the epoch, so that a late lease renewal cannot put a lease back on the waiting run.
        return sql`epoch = epoch + 1, due_at = ${whenWoken}, waiting = ${JSON.stringify(settlement.waiting)}, reason = NULL`
      case "failed":
        return sql`
          status = 'failed', reason = ${shortText(settlement.reason, reasonLength)}, waiting = NULL,
          expired = ${settlement.expired ? 1 : 0}, plan = ${settlement.replan ? sql`NULL` : sql`plan`}`
      default:
        return sql`status = ${settlement.kind}, reason = NULL, waiting = NULL`
    }
  }

  /**
   * A thread's runs go one at a time, oldest first. So a run also waits for its rule to answer each earlier delivery,
   * which another node may be doing. One that has been taken before keeps its place.
   */
  const itsTurn = sql`(thread_session IS NULL OR status = 'running' OR (
    NOT EXISTS (
      SELECT 1 FROM bridle_runs AS other
      WHERE other.status IN ('queued', 'running') AND other.thread_session = run.thread_session
        AND (other.seq < run.seq OR other.status = 'running'))
    AND NOT EXISTS (
      SELECT 1 FROM bridle_runs AS other
      WHERE other.status IN ('queued', 'running') AND other.plan IS NULL AND other.rule = run.rule AND other.seq < run.seq)))`

  const deliveryOf = (id: string): Effect.Effect<Delivery | undefined, unknown> =>
    Effect.map(
      rowsOf(DeliveryRow, sql`SELECT * FROM bridle_deliveries WHERE id = ${id}`),
      ([row]) =>
        row && {
          kind: row.kind,
          source: row.source,
          deliveryId: row.delivery_id,
          event: row.event,
          receivedAt: row.received_at,
          bodyDigest: row.body_digest ?? undefined,
          fromBot: row.from_bot === 1
        }
    )

  return {
    claimDelivery: (rule, options) =>
      Effect.gen(function* () {
        const claimed = yield* claim(sql`plan IS NULL AND rule = ${rule}`, options)
        const delivery = claimed && (yield* deliveryOf(claimed.held.id))
        return claimed && delivery && { ...claimed.held, delivery }
      }).pipe(guarded),
    claimSession: (options) =>
      Effect.gen(function* () {
        const claimed = yield* claim(sql`plan IS NOT NULL AND ${itsTurn}`, options)
        if (!claimed?.plan) return undefined
        const { held, plan, attempt } = claimed
        const delivery = yield* Schema.decodeUnknown(Schema.UndefinedOr(LoggedDelivery))(yield* deliveryOf(held.id))
        return {
          ...held,
          sessionId: plan.thread ? plan.sessionId : held.sessionId,
          plan,
          attempt: { ...attempt, delivery }
        }
      }).pipe(guarded),
    waitingRuns: guarded(
      rowsOf(
        WaitingRow,
        sql`SELECT seq AS run, epoch, waiting FROM bridle_runs WHERE waiting IS NOT NULL AND due_at = ${whenWoken}`
      )
    ),
    wakeRun: (run) => Effect.asVoid(change(run, () => sql`epoch = epoch + 1, due_at = 0, waiting = '[]'`)),
    renew: (held, leaseMs) => change(held, (now) => sql`due_at = ${now + leaseMs}`),
    markOpened: (held) => change(held, () => sql`opened = 1`),
    settle: (held, settlement) => change(held, (now) => columnsOf(settlement, now))
  }
}
