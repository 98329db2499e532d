import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { CallInfo } from "../../../services/ExtensionPoints.js"
import { serviceName } from "../../../services/Lifetime.js"
import { SessionError } from "../../../services/Session.js"
import { failure, type Outcome } from "../../../services/Tool.js"
import { logToStderr } from "../../shared/effect/logToStderr.js"
import { missingServiceKey } from "../../shared/effect/errorWording.js"
import { describeCause } from "../../shared/text/describeError.js"
import type { SessionRuntime } from "../SessionRuntime.js"

const code = "TOOL_FAILED"

/** Marks the tool's span as failed. A crash becomes an ordinary result, so the span would otherwise show success. */
const failSpan = (cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.zipWith(Effect.option(Effect.currentSpan), Clock.currentTimeNanos, (current, now) => {
    let span = Option.getOrUndefined(current)
    while (span !== undefined && span.name !== "bridle.tool") {
      const parent = Option.getOrUndefined(span.parent)
      span = parent?._tag === "Span" ? parent : undefined
    }
    if (span?.status._tag !== "Started") return
    span.attribute("error.type", "defect")
    span.end(now, Exit.failCause(cause))
  })

/** The result of a call that crashed. A defect's details may be sensitive, so they go only to the host's log. */
export const crashed = (
  runtime: SessionRuntime,
  { name, callId }: CallInfo,
  cause: Cause.Cause<unknown>
): Effect.Effect<Outcome> => {
  if (!Cause.isDie(cause)) return Effect.succeed(failure(code, describeCause(cause)))
  const { host, log, turn } = runtime
  const { id: session, owner } = log.header
  const key = missingServiceKey(describeCause(cause))
  const message =
    key === undefined
      ? `${name} failed unexpectedly, perhaps part of the way through. The cause is in the host's log.`
      : `${name} needs the service ${serviceName(key)}, which it was not given.`
  if (key !== undefined && host.requireOwner && turn !== undefined) {
    turn.fault ??= new SessionError({ reason: "missing-service", sessionId: session, message: `The tool ${message}` })
  }
  const logged = Effect.annotateLogs(Effect.logError("tool crashed", cause), {
    tool: name,
    callId,
    session,
    ...(owner !== undefined && { owner })
  })
  return Effect.as(Effect.zipRight(logToStderr(logged), failSpan(cause)), failure(code, message))
}
