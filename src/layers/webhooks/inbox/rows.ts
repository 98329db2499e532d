import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"
import { AwaitedRequest } from "../../../services/WebhookDelivery.js"
import { WebhookError } from "../../../services/Webhooks.js"
import { outsideTransaction } from "../../shared/effect/outsideTransaction.js"
import { describeSqlError } from "../../shared/sql/sql.js"

/** An event as it is stored. Extra fields, which each kind of source may add, are kept. */
export const StoredEvent = Schema.parseJson(
  Schema.Struct(
    { name: Schema.String, payload: Schema.declare((value): value is JsonObject => Predicate.isRecord(value)) },
    JsonObject
  )
)

/** Empty once the run has been woken. */
export const StoredWaiting = Schema.parseJson(Schema.Array(AwaitedRequest))

/** The `due_at` of a run that waits for a person. */
export const whenWoken: number = Number.MAX_SAFE_INTEGER

/** Gives every fault one type. A failed commit is a defect to `@effect/sql`, so defects count too. */
export const guarded = <A, R>(work: Effect.Effect<A, unknown, R>): Effect.Effect<A, WebhookError, R> =>
  Effect.catchAllCause(outsideTransaction(work), (cause) => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
    const error = Cause.squash(cause)
    if (error instanceof WebhookError) return error
    const message = `The webhook inbox cannot be used: ${describeSqlError(error)}`
    return new WebhookError({ reason: "unavailable", message, cause: error })
  })
