import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { Fragment } from "@effect/sql/Statement"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  type DeliveryQuery,
  type DeliveryRecord,
  DeliveryStatus,
  type RunRecord
} from "../../../services/WebhookDelivery.js"
import { type DeliveryHistory, WebhookError } from "../../../services/Webhooks.js"
import { printable } from "../../shared/text/printable.js"
import { Integer, rowsOf, Text } from "../../shared/sql/sql.js"
import { guarded, StoredEvent, StoredWaiting } from "./rows.js"
import { makeSubjects } from "./subjects.js"

/** A delivery's status is the first of these that any of its runs has. */
const precedence = ["running", "queued", "failed", "completed"] as const

/** A delivery, joined with one of its runs if it has any. */
const Row = Schema.Struct({
  id: Schema.String,
  kind: Schema.String,
  source: Schema.String,
  delivery_id: Schema.String,
  label: Schema.String,
  received_at: Integer,
  duplicates: Integer,
  ignored_for: Text,
  rule: Text,
  status: Schema.NullOr(DeliveryStatus),
  session: Text,
  retries: Schema.NullOr(Integer),
  reason: Text,
  waiting: Schema.NullOr(StoredWaiting),
  expired: Schema.NullOr(Integer),
  due_at: Schema.NullOr(Integer),
  thread: Text
})
type Row = typeof Row.Type

const runOf = ({
  rule,
  status,
  session,
  retries,
  reason,
  waiting,
  expired,
  thread,
  due_at: dueAt
}: Row): Array<RunRecord> =>
  rule === null || status === null
    ? []
    : [
        {
          rule,
          status,
          retries: retries ?? 0,
          ...(session !== null && { session }),
          // While a run is being tried again, the last try's reason is not shown.
          ...(reason !== null && status !== "running" && { reason }),
          ...(status === "queued" && dueAt !== null && dueAt > 0 && { nextTryAt: dueAt }),
          ...(waiting !== null && waiting.length > 0 && { waiting }),
          ...(expired === 1 && { expired: true }),
          ...(thread !== null && { thread })
        }
      ]

const recordOf = (rows: Arr.NonEmptyReadonlyArray<Row>): DeliveryRecord => {
  const [row] = rows
  const runs = rows.flatMap(runOf)
  const status = precedence.find((status) => runs.some((run) => run.status === status)) ?? "ignored"
  const faults = runs.flatMap(({ rule, reason }) => (reason === undefined ? [] : [`${rule}: ${reason}`]))
  const reason = status === "ignored" ? (row.ignored_for ?? "No rule matched.") : faults.join("\n")
  const waiting = runs.flatMap((run) => run.waiting ?? [])
  const tries = runs.flatMap((run) => run.nextTryAt ?? [])
  return {
    id: row.id,
    status,
    sessions: runs.flatMap(({ session }) => session ?? []),
    kind: row.kind,
    source: row.source,
    deliveryId: row.delivery_id,
    event: row.label,
    receivedAt: row.received_at,
    duplicates: row.duplicates,
    ...(reason !== "" && { reason }),
    ...(waiting.length > 0 && { waiting }),
    ...(runs.some(({ expired }) => expired) && { expired: true }),
    ...(tries.length > 0 && { nextTryAt: Math.min(...tries) }),
    runs
  }
}

/**
 * Queues a delivery's failed runs again, and says whether it had any. Where no session was made, the plan is dropped,
 * so that a rule that has been mended since is asked again. `opened` is 2 for a session of an earlier round: if it has
 * been deleted, this round makes another.
 */
export const requeueFailed = (sql: SqlClient, id: string, now: number): Effect.Effect<boolean, SqlError> =>
  Effect.map(
    sql`
      UPDATE bridle_runs
      SET status = 'queued', retries = 0, reason = NULL, due_at = 0, updated_at = ${now},
        expired = 0, round = round + 1, plan = CASE WHEN opened > 0 THEN plan END,
        opened = CASE WHEN opened > 0 THEN 2 ELSE 0 END
      WHERE delivery = ${id} AND status = 'failed'
      RETURNING seq`,
    (rows) => rows.length > 0
  )

export const makeHistory = (sql: SqlClient): DeliveryHistory => {
  const withSubject = makeSubjects(sql)
  const hasStatus = (status: DeliveryStatus): Fragment => {
    const cases = precedence.map(
      (each) => `WHEN EXISTS (SELECT 1 FROM bridle_runs WHERE delivery = id AND status = '${each}') THEN '${each}'`
    )
    return sql`CASE ${sql.literal(cases.join(" "))} ELSE 'ignored' END = ${status}`
  }

  const select = (
    where: Fragment,
    { limit = Number.MAX_SAFE_INTEGER, offset = 0 }: DeliveryQuery = {}
  ): Effect.Effect<Array<DeliveryRecord>, WebhookError> =>
    rowsOf(
      Row,
      sql`
        SELECT d.id, d.kind, d.source, d.delivery_id, d.label, d.received_at, d.duplicates, d.reason AS ignored_for,
          r.rule, r.status, CASE WHEN r.opened > 0 THEN COALESCE(r.thread_session, r.session_id) END AS session,
          r.retries, r.reason, r.waiting, r.expired, r.due_at, r.thread
        FROM bridle_deliveries d LEFT JOIN bridle_runs r ON r.delivery = d.id
        WHERE d.seq IN (SELECT seq FROM bridle_deliveries WHERE ${where} ORDER BY seq DESC LIMIT ${limit} OFFSET ${offset})
        ORDER BY d.seq DESC, r.seq`
    ).pipe(
      // The prefix keeps the query's order, since an object sorts keys that look like numbers.
      Effect.map((rows) => Object.values(Arr.groupBy(rows, ({ id }) => `#${id}`)).map(recordOf)),
      Effect.flatMap(Effect.forEach(withSubject)),
      guarded
    )

  const notFound = (id: string): WebhookError =>
    new WebhookError({ reason: "not-found", message: `There is no delivery ${id}.` })

  const find = (id: string): Effect.Effect<DeliveryRecord, WebhookError> =>
    Effect.flatMap(select(sql`id = ${printable(id)}`), ([record]) => (record ? Effect.succeed(record) : notFound(id)))

  return {
    list: (query = {}) => select(query.status === undefined ? sql`1 = 1` : hasStatus(query.status), query),
    sessionsInUse: rowsOf(
      Schema.Struct({ id: Schema.String }),
      sql`SELECT COALESCE(thread_session, session_id) AS id FROM bridle_runs WHERE status IN ('queued', 'running')`
    ).pipe(
      Effect.map((rows) => rows.map(({ id }) => id)),
      guarded
    ),
    get: (id) =>
      Effect.gen(function* () {
        const record = yield* find(id)
        const query = sql`SELECT event FROM bridle_deliveries WHERE id = ${record.id}`
        const [row] = yield* rowsOf(Schema.Struct({ event: StoredEvent }), query)
        return row ? { ...record, payload: row.event.payload } : yield* notFound(id)
      }).pipe(guarded),
    retry: (id) =>
      Effect.gen(function* () {
        const { status } = yield* find(id)
        const now = yield* Clock.currentTimeMillis
        const hurried =
          yield* sql`UPDATE bridle_runs SET due_at = 0 WHERE delivery = ${id} AND status = 'queued' AND due_at > ${now} RETURNING seq`
        if ((yield* requeueFailed(sql, id, now)) || hurried.length > 0) return yield* find(id)
        const message = `Delivery ${id} is ${status}. Only one that failed, or waits for its next try, can be retried.`
        return yield* new WebhookError({ reason: "not-failed", message })
      }).pipe(guarded)
  }
}
