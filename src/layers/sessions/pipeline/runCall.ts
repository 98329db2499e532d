import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CallInfo, FinishedCall } from "../../../services/ExtensionPoints.js"
import { type Content, toContent } from "../../../services/Message.js"
import type { SandboxMode } from "../../../services/Permissions.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { failure, type Outcome } from "../../../services/Tool.js"
import { jsonFault } from "../../shared/text/jsonFault.js"
import { callListener, emit } from "../emit.js"
import { ownImages } from "../ownImages.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { recordCall, toolAttributes } from "../telemetry.js"
import { withinSpan } from "../../shared/effect/within.js"
import { type CallAdmission, admit } from "./admit.js"
import { asTool, decodeCall, type DecodedCall, type RawCall } from "./Call.js"
import { capOutput } from "./capOutput.js"
import { crashed } from "./crashed.js"
import { displayOf } from "./displayOf.js"

const execute = (runtime: SessionRuntime, call: DecodedCall, sandbox: SandboxMode): Effect.Effect<Outcome> => {
  const { timeout } = call.entry.value
  const asOutcome = Effect.catchAllCause((cause) => crashed(runtime, call.info, cause))
  const body = asOutcome(asTool(runtime, call, sandbox, call.invocation.run))
  const timed =
    timeout === undefined
      ? body
      : Effect.timeoutTo(body, {
          duration: timeout,
          onSuccess: (outcome) => outcome,
          onTimeout: () => failure("TOOL_TIMEOUT", `${call.info.name} did not finish in ${Duration.format(timeout)}.`)
        })
  return runtime.composition.listeners("tools/execute").reduceRight(
    (next: Effect.Effect<Outcome>, wrap) =>
      Effect.suspend(() => {
        // If a wrapper returns nothing, the tool's own result is used. The tool still runs only once.
        let result: Outcome | undefined
        const recorded = Effect.tap(next, (outcome) => void (result = outcome))
        const wrapped = Effect.flatMap(wrap({ call: call.info, next: recorded, sandbox }), (outcome) => {
          const known = outcome ?? result
          return known === undefined ? next : Effect.succeed(known)
        })
        return asOutcome(wrapped)
      }),
    timed
  )
}

/** Turns a result that cannot be stored as JSON into a failure of the call, so that the session survives. */
const storable = (outcome: Outcome): Outcome => {
  const plain = outcome.meta === undefined && outcome.content.every(isPlainText)
  const fault = plain ? undefined : jsonFault([outcome.meta, outcome.content])
  return fault === undefined
    ? outcome
    : failure("INVALID_TOOL_OUTPUT", `The tool ran, but its result cannot be stored as JSON: ${fault}`)
}

const isPlainText = (block: Content): boolean => block.type === "text" && typeof block.text === "string"

/** The `tools/post-execute` listeners may withhold the result, replace it, or add context. */
const reviewedOutcome = (runtime: SessionRuntime, finished: FinishedCall): Effect.Effect<Outcome> => {
  const point = "tools/post-execute"
  const listeners = runtime.composition.listeners(point)
  if (listeners.length === 0) return Effect.succeed(finished.outcome)
  return Effect.reduce(listeners, finished.outcome, (outcome, listener) =>
    Effect.map(
      callListener(runtime, { point, listener, input: { ...finished, outcome } }, (message) => ({
        block: `The result is withheld. ${message}`
      })),
      (answer): Outcome => {
        runtime.inbox.addContext(answer?.context ?? [])
        if (answer?.block !== undefined) return failure("BLOCKED", answer.block)
        return answer?.content === undefined
          ? outcome
          : { ...outcome, content: toContent(answer.content), replaced: true }
      }
    )
  )
}

const announce = (runtime: SessionRuntime, final: FinishedCall): Effect.Effect<FinishedCall> => {
  const told = (): Effect.Effect<FinishedCall> => Effect.as(emit(runtime, "tools/result", final), final)
  if (final.outcome.content.every(isPlainText)) return told()
  const owned = Effect.catchAll(ownImages(runtime, final.outcome.content), ({ message: text }) =>
    runtime.notify({ level: "warning", text })
  )
  return Effect.flatMap(owned, told)
}

const review = (runtime: SessionRuntime, finished: FinishedCall): Effect.Effect<FinishedCall> =>
  Effect.flatMap(reviewedOutcome(runtime, finished), (heard) =>
    Effect.flatMap(capOutput(runtime, storable(heard)), (outcome) => announce(runtime, { ...finished, outcome }))
  )

const refused = (call: CallInfo, outcome: Outcome): FinishedCall => ({ call, outcome, executed: false, durationMs: 0 })

type Admit = (runtime: SessionRuntime, call: DecodedCall) => Effect.Effect<CallAdmission, StoreError>

type Decoded = ReturnType<typeof decodeCall>

const start = (
  runtime: SessionRuntime,
  call: DecodedCall,
  sandbox: SandboxMode
): Effect.Effect<FinishedCall, StoreError> => {
  const { log, host } = runtime
  const { callId } = call.info
  // Store `tool/start` before the tool runs. If the tool may change something, sync it so that it survives a power cut.
  const { resumable, access } = call.entry.value
  log.append("tool/start", resumable ? { callId, sandbox } : { callId })
  const stored = Effect.onError(access === "read" ? log.flush() : log.sync(), () =>
    Effect.sync(() => log.state.notStarted(callId))
  )
  return Effect.flatMap(stored, () => {
    const startedAt = host.clock.unsafeCurrentTimeMillis()
    return Effect.flatMap(execute(runtime, call, sandbox), (outcome) => {
      const durationMs = host.clock.unsafeCurrentTimeMillis() - startedAt
      return review(runtime, { call: call.info, outcome, executed: true, durationMs })
    })
  })
}

const stages = (runtime: SessionRuntime, decoded: Decoded, admitted: Admit): Effect.Effect<FinishedCall, StoreError> =>
  Either.isLeft(decoded)
    ? review(runtime, refused(decoded.left.info, decoded.left.outcome))
    : Effect.flatMap(admitted(runtime, decoded.right), (admission) =>
        admission.refusal === undefined
          ? start(runtime, admission.call, admission.sandbox)
          : review(runtime, refused(admission.call.info, admission.refusal))
      )

/** Takes a logged call through the pipeline, with `admitted` deciding whether it runs. */
export const takeCall = (
  runtime: SessionRuntime,
  raw: RawCall,
  admitted: Admit,
  decoded: Decoded = decodeCall(runtime, raw)
): Effect.Effect<FinishedCall, StoreError> =>
  withinSpan(
    "bridle.tool",
    { attributes: toolAttributes(runtime.log, raw) },
    Effect.suspend(() => stages(runtime, decoded, admitted)),
    (exit, span) => {
      if (exit._tag === "Success") recordCall(span, exit.value)
    }
  )

/** The one way to a tool, whoever calls it. The caller logs the result, so that results keep the calls' order. */
export const runCall = (runtime: SessionRuntime, raw: RawCall): Effect.Effect<FinishedCall, StoreError> =>
  Effect.suspend(() => {
    const { log } = runtime
    const decoded = decodeCall(runtime, raw)
    log.append("tool/call", {
      turn: log.state.turn,
      step: log.state.step,
      ...raw,
      ...displayOf(decoded),
      pending: true
    })
    return takeCall(runtime, raw, admit, decoded)
  })
