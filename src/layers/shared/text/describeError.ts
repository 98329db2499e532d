import * as Cause from "effect/Cause"
import * as Predicate from "effect/Predicate"

/** A failure's own words, with no stack trace. */
export const describeError = (error: unknown): string => {
  if (Cause.isUnknownException(error)) return describeError(error.error)
  if (Predicate.hasProperty(error, "message") && typeof error.message === "string" && error.message !== "") {
    return error.message
  }
  return Predicate.hasProperty(error, "_tag") ? String(error._tag) : String(error)
}

export const describeCause = (cause: Cause.Cause<unknown>): string =>
  Cause.isInterruptedOnly(cause) ? "interrupted" : describeError(Cause.squash(cause))
