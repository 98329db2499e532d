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
        // A wrapper that returns nothing passes, and the tool still runs just once.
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

/** A result that no store could hold fails its call, and not the session. */
const storable = (outcome: Outcome): Outcome => {
  const plain = outcome.meta === undefined && outcome.content.every(isPlainText)
  const fault = plain ? undefined : jsonFault([outcome.meta, outcome.content])
  return fault === undefined
    ? outcome
    : failure("INVALID_TOOL_OUTPUT", `The tool ran, but its result cannot be stored as JSON: ${fault}`)
}

const isPlainText = (block: Content): boolean => block.type === "text" && typeof block.text === "string"

const review = Effect.fnUntraced(function* (runtime: SessionRuntime, finished: FinishedCall) {
  const point = "tools/post-execute"
  let { outcome } = finished
  for (const listener of runtime.composition.listeners(point)) {
    const answer = yield* callListener(runtime, { point, listener, input: { ...finished, outcome } }, (message) => ({
      block: `The result is withheld. ${message}`
    }))
    runtime.inbox.addContext(answer?.context ?? [])
    if (answer?.block !== undefined) outcome = failure("BLOCKED", answer.block)
    else if (answer?.content !== undefined) outcome = { ...outcome, content: toContent(answer.content), replaced: true }
  }
  const final = { ...finished, outcome: yield* capOutput(runtime, storable(outcome)) }
  if (!final.outcome.content.every(isPlainText)) {
    yield* Effect.catchAll(ownImages(runtime, final.outcome.content), ({ message: text }) =>
      runtime.notify({ level: "warning", text })
    )
  }
  yield* emit(runtime, "tools/result", final)
  return final
})

const refused = (call: CallInfo, outcome: Outcome): FinishedCall => ({ call, outcome, executed: false, durationMs: 0 })

type Admit = (runtime: SessionRuntime, call: DecodedCall) => Effect.Effect<CallAdmission, StoreError>

type Decoded = ReturnType<typeof decodeCall>

const stages = Effect.fnUntraced(function* (runtime: SessionRuntime, raw: RawCall, decoded: Decoded, admitted: Admit) {
  const { log, host } = runtime
  if (Either.isLeft(decoded)) return yield* review(runtime, refused(decoded.left.info, decoded.left.outcome))

  const admission = yield* admitted(runtime, decoded.right)
  const { call } = admission
  if (admission.refusal !== undefined) return yield* review(runtime, refused(call.info, admission.refusal))

  // No tool starts before its start is stored. For one that may change something, not even a power cut may lose that.
  const { sandbox } = admission
  const { resumable, access } = call.entry.value
  log.append("tool/start", resumable ? { callId: raw.callId, sandbox } : { callId: raw.callId })
  yield* Effect.onError(access === "read" ? log.flush() : log.sync(), () =>
    Effect.sync(() => log.state.notStarted(raw.callId))
  )
  const startedAt = host.clock.unsafeCurrentTimeMillis()
  const outcome = yield* execute(runtime, call, sandbox)
  const durationMs = host.clock.unsafeCurrentTimeMillis() - startedAt
  return yield* review(runtime, { call: call.info, outcome, executed: true, durationMs })
})

/** Takes a logged call through the pipeline, with `admitted` deciding whether it runs. */
export const takeCall = (
  runtime: SessionRuntime,
  raw: RawCall,
  admitted: Admit,
  decoded: Decoded = decodeCall(runtime, raw)
): Effect.Effect<FinishedCall, StoreError> =>
  withinSpan("bridle.tool", toolAttributes(runtime.log, raw), stages(runtime, raw, decoded, admitted), (exit, span) => {
    if (exit._tag === "Success") recordCall(span, exit.value)
  })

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
