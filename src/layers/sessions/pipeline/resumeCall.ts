import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { FinishedCall } from "../../../services/ExtensionPoints.js"
import { type BuiltInEvent, type BuiltInEventType, is } from "../../../services/SessionEvent.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { resolutionOf, sinceLastReply } from "../../shared/log/lookBack.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { admit, admitAfterWaiting } from "./admit.js"
import { asDecision } from "./approvalGate.js"
import { decodeCall, type RawCall } from "./Call.js"
import { takeCall } from "./runCall.js"

type AboutCall = Extract<BuiltInEventType, "tool/rewritten" | "tool/start" | "approval/asked" | "request/opened">

/** What the open step has logged of one call. */
const traceOf =
  ({ log }: SessionRuntime, callId: string) =>
  <Type extends AboutCall>(type: Type): Array<BuiltInEvent<Type>> =>
    sinceLastReply(log.events)
      .filter(is(type))
      .filter(({ data }) => Predicate.hasProperty(data, "callId") && data.callId === callId)

const withFinalArguments = (runtime: SessionRuntime, raw: RawCall): RawCall => {
  const rewritten = traceOf(runtime, raw.callId)("tool/rewritten").at(-1)
  return rewritten === undefined ? raw : { ...raw, arguments: JSON.stringify(rewritten.data.arguments) }
}

/** Goes on with a call from the log: waits for its request's answer, then judges it by the present permissions. */
export const resumeCall: (runtime: SessionRuntime, raw: RawCall) => Effect.Effect<FinishedCall, StoreError> =
  Effect.fnUntraced(function* (runtime: SessionRuntime, raw: RawCall) {
    const { log, requests, turns, turn } = runtime
    const open = log.state.pending.requests.find(({ callId }) => callId === raw.callId)
    if (open !== undefined) {
      turns.pauseIfWaiting()
      yield* requests.resolution(open.waiting.id)
    }

    const trace = traceOf(runtime, raw.callId)
    const asked = trace("approval/asked").findLast(({ data }) => data.subagent === undefined)?.data
    const started = trace("tool/start").find(({ data }) => data.sandbox !== undefined)?.data
    // It had not been admitted yet, so it starts from the model's own arguments.
    if (asked === undefined && started === undefined) return yield* takeCall(runtime, raw, admit)

    const questions = trace("request/opened").flatMap(({ data }) => (data.kind === "questions" ? [data] : []))
    if (turn !== undefined) (turn.replays ??= new Map()).set(raw.callId, questions)
    const resolution = asked && resolutionOf(log.events, asked.id)
    return yield* takeCall(runtime, withFinalArguments(runtime, raw), (_, call) =>
      admitAfterWaiting(runtime, call, {
        sandbox: started?.sandbox ?? asked?.sandbox ?? "read-only",
        asked,
        started: started !== undefined,
        decision: resolution === undefined ? { outcome: "allowed-once" } : asDecision(resolution)
      })
    )
  })

/** A call that had its result before the turn was paused, as far as the log tells. */
export const finishedEarlier = (runtime: SessionRuntime, raw: RawCall): FinishedCall => {
  const result = sinceLastReply(runtime.log.events)
    .filter(is("tool/result"))
    .find(({ data }) => data.message.callId === raw.callId)?.data
  const { content = [], isError = true } = result?.message ?? {}
  return {
    call: Either.merge(decodeCall(runtime, withFinalArguments(runtime, raw))).info,
    outcome: { content, isError, code: result?.error?.code, meta: result?.meta },
    executed: traceOf(runtime, raw.callId)("tool/start").length > 0,
    durationMs: 0
  }
}
