import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ApprovalRequest, Preview } from "../../../services/Approval.js"
import type { JsonObject } from "../../../services/Message.js"
import {
  isWider,
  type Judgement,
  modeUnder,
  type PermissionQuery,
  type SandboxMode
} from "../../../services/Permissions.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { failure, type Outcome } from "../../../services/Tool.js"
import { describeError } from "../../shared/text/describeError.js"
import { nestsTooDeeply } from "../../shared/text/nesting.js"
import { callListener } from "../emit.js"
import { escalationQuestion } from "../sandbox/escalations.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { type Decision, requestApproval } from "./approvalGate.js"
import { asTool, type DecodedCall, invalidArguments, tooDeep, withArguments } from "./Call.js"
import { afterRefusal } from "../../shared/text/afterRefusal.js"

/** The call with its final arguments, and either the sandbox that it may run in or why it may not run. */
export type Admission = { readonly call: DecodedCall } & (
  { readonly sandbox: SandboxMode; readonly refusal?: undefined } | { readonly refusal: Outcome }
)

interface Heard {
  call: DecodedCall
  verdict: PermissionQuery["listener"]
  /** The mode that a listener holds this call to. */
  ceiling: SandboxMode | undefined
  invalid: Outcome | undefined
}

const rank = { allow: 1, ask: 2, deny: 3 } as const

const denied = (message: string): Outcome => failure("DENIED", message)

const rewrite = (runtime: SessionRuntime, call: DecodedCall, args: JsonObject): Either.Either<DecodedCall, Outcome> => {
  if (nestsTooDeeply(args)) return Either.left(invalidArguments(call.info.name, tooDeep))
  if (JSON.stringify(args) === JSON.stringify(call.info.arguments)) return Either.right(call)
  runtime.log.append("tool/rewritten", { callId: call.info.callId, arguments: args })
  return withArguments(call, args)
}

const hearListeners = Effect.fnUntraced(function* (runtime: SessionRuntime, call: DecodedCall) {
  const point = "tools/pre-execute"
  const heard: Heard = { call, verdict: undefined, ceiling: undefined, invalid: undefined }
  for (const listener of runtime.composition.listeners(point)) {
    // A copy, so that changing it in place cannot make what is shown differ from what runs.
    const input = { ...heard.call.info, arguments: structuredClone(heard.call.info.arguments) }
    const answer = yield* callListener(runtime, { point, listener, input }, (reason) => ({ decision: "deny", reason }))
    if (answer === undefined) continue
    runtime.inbox.addContext(answer.context ?? [])
    if (answer.sandbox && (!heard.ceiling || isWider(heard.ceiling, answer.sandbox))) heard.ceiling = answer.sandbox

    const rewritten = answer.arguments && rewrite(runtime, heard.call, answer.arguments)
    if (rewritten?._tag === "Left") heard.invalid ??= rewritten.left
    if (rewritten?._tag === "Right" && rewritten.right !== heard.call) {
      heard.call = rewritten.right
      if (heard.verdict?.kind === "allow") heard.verdict = undefined
    }
    if (answer.decision !== undefined && rank[answer.decision] > (heard.verdict ? rank[heard.verdict.kind] : 0)) {
      heard.verdict = { kind: answer.decision, reason: answer.reason }
    }
  }
  return heard
})

/** The session's mode as it is now, unless the ceiling is lower. */
const narrowest = ({ handle }: SessionRuntime, ceiling: SandboxMode | undefined): SandboxMode => {
  const { sandbox } = handle.permissions
  return ceiling !== undefined && isWider(sandbox, ceiling) ? ceiling : sandbox
}

const judge = (
  { host, handle, composition }: SessionRuntime,
  { info, invocation }: DecodedCall,
  listener: PermissionQuery["listener"],
  sandbox: SandboxMode
): Effect.Effect<Judgement> => {
  const { rules, grants } = handle.permissions
  const hostRules = host.settings.permissions.rules
  return host.permissions.judge({
    toolName: info.name,
    access: info.access,
    subject: invocation.subject,
    listener,
    workspace: handle.workspace,
    sandbox,
    rules: [...(hostRules ? [hostRules] : []), ...composition.values("rules"), ...rules],
    grants
  })
}

const refusalOf = (runtime: SessionRuntime, decision: Decision, reason: string | undefined): Outcome => {
  const needs = `This call needs approval${reason === undefined ? "" : ` (${reason})`}`
  switch (decision.outcome) {
    case "rejected":
      if (runtime.handle.permissions.approval === "never") {
        return failure(
          "APPROVAL_REJECTED",
          `${needs}, and this session cannot ask for any. ${afterRefusal(runtime.handle)}`
        )
      }
      return failure("APPROVAL_REJECTED", `This call was refused. ${decision.feedback ?? afterRefusal(runtime.handle)}`)
    case "cancelled":
      return failure("APPROVAL_CANCELLED", `${needs}, and the request was cancelled.`)
    default:
      return failure(
        "APPROVAL_UNAVAILABLE",
        `${needs}, and nobody is there to give it. ${afterRefusal(runtime.handle)}`
      )
  }
}

type Question = Pick<ApprovalRequest, "cause" | "reason" | "escalation" | "offersAlways" | "grant" | "allowedBy">

const previewOf = (
  runtime: SessionRuntime,
  call: DecodedCall,
  sandbox: SandboxMode
): Effect.Effect<Either.Either<Preview | undefined, Outcome>> =>
  asTool<Preview | undefined, Outcome>(
    runtime,
    call,
    sandbox,
    call.invocation.preview ?? Effect.succeed(undefined)
  ).pipe(
    Effect.catchAllDefect((defect) => Effect.fail(failure("TOOL_FAILED", describeError(defect)))),
    Effect.either
  )

const staleDiff = failure(
  "APPROVAL_STALE",
  "This call was not run: what it changes was altered while it waited for approval. Read that again first."
)

/** A person may take minutes. Meanwhile the session's permissions can narrow, and a file can be edited. */
const ask = Effect.fnUntraced(function* (
  runtime: SessionRuntime,
  asked: DecodedCall,
  mode: SandboxMode,
  question: Question
): Effect.fn.Return<Admission, StoreError> {
  const refuse = (refusal: Outcome): Admission => ({ call: asked, refusal })
  const { turn } = runtime
  if (turn === undefined) return refuse(denied("This call needs approval, which can only be asked for during a turn."))

  const previewed = yield* previewOf(runtime, asked, mode)
  if (Either.isLeft(previewed)) return refuse(previewed.left)
  const preview = previewed.right
  const { callId, name: toolName, arguments: args } = asked.info
  const decision = yield* requestApproval(runtime, turn, { toolName, callId, arguments: args, preview, ...question })
  if (decision.outcome !== "allowed-once") return refuse(refusalOf(runtime, decision, question.reason))

  const rewritten = rewrite(runtime, asked, decision.arguments ?? args)
  if (Either.isLeft(rewritten)) return refuse(rewritten.left)
  const call = rewritten.right
  // A call that named no escalation itself was asked about git alone, so it keeps to the session's present mode.
  const sandbox = question.escalation && call.invocation.escalation ? mode : narrowest(runtime, mode)
  const again = yield* judge(runtime, call, { kind: "allow" }, sandbox)
  if (again.kind === "deny") return { call, refusal: denied(again.reason) }

  if (call !== asked || preview?.kind !== "diff") return { call, sandbox }
  const now = yield* previewOf(runtime, call, sandbox)
  if (Either.isLeft(now)) return refuse(now.left)
  return now.right?.text === preview.text ? { call, sandbox } : refuse(staleDiff)
})

/** Listeners, then rules, then the person. Each judges the arguments as they are by then. */
export const admit: (runtime: SessionRuntime, call: DecodedCall) => Effect.Effect<Admission, StoreError> =
  Effect.fnUntraced(function* (runtime: SessionRuntime, decoded: DecodedCall): Effect.fn.Return<Admission, StoreError> {
    const { renamed } = decoded.invocation
    if (renamed) runtime.log.append("tool/rewritten", { callId: decoded.info.callId, arguments: renamed })
    const { call, verdict, ceiling, invalid } = yield* hearListeners(runtime, decoded)
    if (invalid !== undefined && verdict?.kind !== "deny") return { call, refusal: invalid }

    const sandbox = narrowest(runtime, ceiling)
    const judgement = yield* judge(runtime, call, verdict, sandbox)
    if (judgement.kind === "deny") return { call, refusal: denied(judgement.reason) }

    const wider = yield* Effect.either(escalationQuestion(runtime, call, sandbox, ceiling))
    if (Either.isLeft(wider)) return { call, refusal: wider.left }
    if (wider.right !== undefined) {
      const { escalation } = wider.right
      return yield* ask(runtime, { ...call, widenedBy: escalation }, modeUnder(escalation), wider.right)
    }
    if (judgement.kind === "allow") return { call, sandbox }
    const { kind: _kind, ...question } = judgement
    return yield* ask(runtime, call, sandbox, question)
  })
