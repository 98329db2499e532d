import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { DeliveryRecord } from "../../../services/WebhookDelivery.js"
import { rowsOf } from "../../shared/sql/sql.js"
import { shortText } from "../label.js"
import { valueAt } from "../rules/payload.js"
import { StoredEvent } from "./rows.js"

type Subject = Pick<DeliveryRecord, "repository" | "title">

const titles = [
  "issue.title",
  "pull_request.title",
  "discussion.title",
  "release.name",
  "workflow_run.display_title",
  "head_commit.message"
]
const maxRemembered = 5_000

const subjectOf = (payload: unknown): Subject => {
  const repository = valueAt(payload, "repository.full_name")
  const title = titles.map((path) => valueAt(payload, path)).find(Predicate.isString)
  return {
    ...(typeof repository === "string" && { repository: shortText(repository, 140) }),
    ...(title && { title: shortText(title, 200) })
  }
}

/** Adds to records what their payloads are about. A payload is large and never changes, so each is read once. */
export const makeSubjects = (sql: SqlClient): ((record: DeliveryRecord) => Effect.Effect<DeliveryRecord>) => {
  const known = new Map<string, Subject>()
  return (record) =>
    Effect.gen(function* () {
      const key = `${record.receivedAt} ${record.id}`
      if (!known.has(key)) {
        const [row] = yield* rowsOf(
          Schema.Struct({ event: StoredEvent }),
          sql`SELECT event FROM bridle_deliveries WHERE id = ${record.id}`
        )
        if (known.size >= maxRemembered) known.clear()
        known.set(key, subjectOf(row?.event.payload))
      }
      return { ...record, ...known.get(key) }
    }).pipe(Effect.orElseSucceed(() => record))
}
