import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"
import { WebhookError } from "../../../services/Webhooks.js"
import { outsideTransaction } from "../../shared/effect/outsideTransaction.js"
import { describeSqlError } from "../../shared/sql/sql.js"

/** It keeps the fields of each kind's own. */
export const StoredEvent = Schema.parseJson(
  Schema.Struct(
    { name: Schema.String, payload: Schema.declare((value): value is JsonObject => Predicate.isRecord(value)) },
    JsonObject
  )
)

/** Gives every fault one type. A failed commit is a defect to `@effect/sql`, so defects count too. */
export const guarded = <A, R>(work: Effect.Effect<A, unknown, R>): Effect.Effect<A, WebhookError, R> =>
  Effect.catchAllCause(outsideTransaction(work), (cause) => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
    const error = Cause.squash(cause)
    if (error instanceof WebhookError) return error
    const message = `The webhook inbox cannot be used: ${describeSqlError(error)}`
    return new WebhookError({ reason: "unavailable", message, cause: error })
  })
