import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../services/decoding.js"
import { OwnLimits, TurnLimits } from "../../services/Limits.js"
import { SessionError } from "../../services/Session.js"
import type { ResumeOptions } from "../../services/Sessions.js"
import type { LiveLog } from "./log/LiveLog.js"

const names = Record.keys(TurnLimits.fields)
const checkLimits = Schema.validateEither(OwnLimits)

type Writable = { -readonly [Name in keyof OwnLimits]: OwnLimits[Name] }

/** Logs the limits that were given and that the session does not have yet. */
export const logLimits = (
  log: LiveLog,
  { limits: given, answerTimeout }: Pick<ResumeOptions, "answerTimeout"> & { readonly limits?: OwnLimits | undefined }
): Either.Either<void, SessionError> => {
  if (given === undefined && answerTimeout === undefined) return Either.void
  const refuse = (message: string): Either.Either<never, SessionError> =>
    Either.left(new SessionError({ reason: "invalid-option", sessionId: log.header.id, message }))

  const limits: Writable = {}
  for (const name of names) {
    const value = given?.[name]
    if (value !== undefined && value !== log.state.limits?.[name]) limits[name] = value
  }
  const checked = checkLimits(limits)
  if (Either.isLeft(checked)) return refuse(`limits.${describeParseError(checked.left)}`)

  const timeout = answerTimeout === undefined ? undefined : Option.getOrNull(Duration.decodeUnknown(answerTimeout))
  if (timeout === null) return refuse('answerTimeout: give a duration, such as "2 hours".')
  const answerTimeoutMs = timeout && (Duration.isFinite(timeout) ? Duration.toMillis(timeout) : 0)
  const changed = answerTimeoutMs !== undefined && answerTimeoutMs !== log.state.answerTimeoutMs
  if (changed || Object.keys(limits).length > 0)
    log.append("session/limits", { limits, ...(changed && { answerTimeoutMs }) })
  return Either.void
}

/** A limit that the session was not given is the host's. A subagent's is never above its parent's. */
export const limitsOf = (host: TurnLimits, own: OwnLimits | undefined, parent: TurnLimits | undefined): TurnLimits => {
  const limits: Writable = {}
  for (const name of names) {
    const [mine, above] = [own?.[name], parent?.[name]]
    const value = mine !== undefined && above !== undefined ? Math.min(mine, above) : (mine ?? above ?? host[name])
    if (value !== undefined) limits[name] = value
  }
  return { ...limits, maxSteps: limits.maxSteps ?? host.maxSteps }
}
