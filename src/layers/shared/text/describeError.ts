import * as Cause from "effect/Cause"
import { isConfigError, isMissingData } from "effect/ConfigError"
import * as Predicate from "effect/Predicate"

/** A failure's own words, with no stack trace. */
export const describeError = (error: unknown): string => {
  if (Cause.isUnknownException(error)) return describeError(error.error)
  // A ConfigError's message does not name the setting, and for a secret it is only "<redacted>".
  if (isConfigError(error)) return isMissingData(error) ? `${error.path.join(".")} is not set.` : String(error)
  if (Predicate.hasProperty(error, "message") && typeof error.message === "string" && error.message !== "") {
    return error.message
  }
  return Predicate.hasProperty(error, "_tag") ? String(error._tag) : String(error)
}

export const describeCause = (cause: Cause.Cause<unknown>): string =>
  Cause.isInterruptedOnly(cause) ? "interrupted" : describeError(Cause.squash(cause))
