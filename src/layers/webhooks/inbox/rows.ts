import type { SqlError } from "@effect/sql/SqlError"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { ParseError } from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"
import { WebhookError } from "../../../services/Webhooks.js"
import { describeError } from "../../shared/describeError.js"

/** PostgreSQL's driver gives a BIGINT as text. */
export const Integer = Schema.Union(Schema.Number, Schema.NumberFromString)

export const Text = Schema.NullOr(Schema.String)

/** It keeps the fields of each kind's own. */
export const StoredEvent = Schema.parseJson(
  Schema.Struct(
    { name: Schema.String, payload: Schema.declare((value): value is JsonObject => Predicate.isRecord(value)) },
    JsonObject
  )
)

export const rowsOf = <A, I>(
  row: Schema.Schema<A, I>,
  query: Effect.Effect<ReadonlyArray<unknown>, SqlError>
): Effect.Effect<ReadonlyArray<A>, SqlError | ParseError> =>
  Effect.flatMap(
    query,
    Effect.forEach((each) => Schema.decodeUnknown(row)(each))
  )

const rootOf = (error: unknown): unknown =>
  Predicate.hasProperty(error, "cause") && error.cause !== undefined ? rootOf(error.cause) : error

/** Gives every fault one type. A failed commit is a defect to `@effect/sql`, so defects count too. */
export const guarded = <A, R>(work: Effect.Effect<A, unknown, R>): Effect.Effect<A, WebhookError, R> =>
  Effect.catchAllCause(work, (cause) => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
    const error = Cause.squash(cause)
    if (error instanceof WebhookError) return error
    const message = `The webhook inbox cannot be used: ${describeError(rootOf(error))}`
    return new WebhookError({ reason: "unavailable", message, cause: error })
  })
