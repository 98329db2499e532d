import * as Cause from "effect/Cause"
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
import { jsonFault } from "../../shared/text/jsonFault.js"
import { nestsTooDeeply } from "../../shared/text/nesting.js"
import { namesTool } from "../../shared/tools/toolFilter.js"
import { callListener } from "../emit.js"
import { applySandboxAnswer, escalationQuestion } from "../sandbox/escalations.js"
import { interruptions } from "../log/closeOpenWork.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { type Decided, requestApproval } from "./approvalGate.js"
import { asTool, type DecodedCall, invalidArguments, tooDeep, withArguments } from "./Call.js"
import { crashed } from "./crashed.js"
import { afterRefusal } from "../../shared/text/afterRefusal.js"
import { displayOf } from "./displayOf.js"
import { keepsToList } from "../sandbox/hosts.js"

/** Judges a call. A subagent's call is denied first if it does not match the `only` rules of its tool filter. */
const judgeWithinFilters = ({ host, log }: SessionRuntime, query: PermissionQuery): Effect.Effect<Judgement> => {
  const filters = log.state.delegated?.toolFilters
  if (filters === undefined) return host.permissions.judge(query)
  return Effect.gen(function* () {
    for (const [tool, allow] of filters.flatMap(({ only = {} }) => Object.entries(only))) {
      if (!namesTool([tool], query.toolName)) continue
      const bare = { access: "external", sandbox: "read-only", listener: undefined, grants: [] } as const
      const { kind } = yield* host.permissions.judge({ ...query, ...bare, rules: [{ allow }] })
      if (kind !== "allow") return { kind: "deny", reason: `This subagent may use only ${allow.join(", ")}.` } as const
    }
    return yield* host.permissions.judge(query)
  })
}

/** The call with its final arguments, and either the sandbox that it may run in or why it may not run. */
export type CallAdmission = { readonly call: DecodedCall } & (
  { readonly sandbox: SandboxMode; readonly refusal?: undefined } | { readonly refusal: Outcome }
)

interface Heard {
  call: DecodedCall
  verdict: PermissionQuery["listener"]
  /** The widest sandbox mode that the listeners allow this call. */
  ceiling: SandboxMode | undefined
  invalid: Outcome | undefined
}

const unheard = (call: DecodedCall): Heard => ({ call, verdict: undefined, ceiling: undefined, invalid: undefined })

const rank = { allow: 1, ask: 2, deny: 3 } as const

const denied = (message: string): Outcome => failure("DENIED", message)

const rewrite = (runtime: SessionRuntime, call: DecodedCall, args: JsonObject): Either.Either<DecodedCall, Outcome> => {
  if (nestsTooDeeply(args)) return Either.left(invalidArguments(call.info.name, tooDeep))
  const fault = jsonFault(args)
  if (fault !== undefined)
    return Either.left(invalidArguments(call.info.name, `a listener made them other than JSON (${fault}).`))
  if (JSON.stringify(args) === JSON.stringify(call.info.arguments)) return Either.right(call)
  const rewritten = withArguments(call, args)
  runtime.log.append("tool/rewritten", { callId: call.info.callId, arguments: args, ...displayOf(rewritten) })
  return rewritten
}

const hearListeners = Effect.fnUntraced(function* (runtime: SessionRuntime, call: DecodedCall, again?: "recheck") {
  const point = "tools/pre-execute"
  const heard = unheard(call)
  for (const listener of runtime.composition.listeners(point, again)) {
    // A copy, so that changing it in place cannot make what is shown differ from what runs.
    const input = { ...heard.call.info, arguments: structuredClone(heard.call.info.arguments) }
    const answer = yield* callListener(runtime, { point, listener, input }, (reason) => ({ decision: "deny", reason }))
    if (answer === undefined) continue
    runtime.inbox.addContext(answer.context ?? [])
    if (answer.sandbox && (!heard.ceiling || isWider(heard.ceiling, answer.sandbox))) heard.ceiling = answer.sandbox

    const rewritten = again ? undefined : answer.arguments && rewrite(runtime, heard.call, answer.arguments)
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
  runtime: SessionRuntime,
  { info, invocation }: DecodedCall,
  listener: PermissionQuery["listener"],
  sandbox: SandboxMode
): Effect.Effect<Judgement> => {
  const { host, handle, composition } = runtime
  const { rules, grants } = handle.permissions
  const hostRules = host.settings.permissions.rules
  return judgeWithinFilters(runtime, {
    toolName: info.name,
    access: keepsToList(runtime, invocation.subject) ? "confined" : info.access,
    subject: invocation.subject,
    listener,
    workspace: handle.workspace,
    sandbox,
    rules: [...(hostRules ? [hostRules] : []), ...composition.values("rules"), ...rules],
    grants
  })
}

const refusalOf = (runtime: SessionRuntime, decision: Decided, reason: string | undefined): Outcome => {
  const needs = `This call needs approval${reason === undefined ? "" : ` (${reason})`}`
  if (decision.cause !== undefined) {
    const code = decision.outcome === "cancelled" ? "APPROVAL_CANCELLED" : "APPROVAL_UNAVAILABLE"
    return failure(code, `${needs}, and did not run. ${interruptions[decision.cause]}.`)
  }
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
    Effect.catchAllDefect((defect) => Effect.flip(crashed(runtime, call.info, Cause.die(defect)))),
    Effect.either
  )

const staleDiff = failure(
  "APPROVAL_STALE",
  "This call was not run: what it changes was altered while it waited for approval. Read that again first."
)

/** What was known of a call before it waited for a person, and the answer. */
export interface Waited {
  /** The sandbox mode that the person was asked about, or that the tool started in. */
  readonly sandbox: SandboxMode
  /** Absent for a call that needed no approval, and waited only for its own questions. */
  readonly asked: Pick<ApprovalRequest, "reason" | "preview" | "escalation" | "offersAlways"> | undefined
  readonly decision: Decided
  /** Its resumable tool has run before, so the answer has been applied and the preview is out of date. */
  readonly started?: boolean | undefined
}

/**
 * Judges a call again once the person has answered. That may take days, in which plan mode can begin, permissions can
 * narrow, and a file can be edited.
 */
export const admitAfterWaiting: (
  runtime: SessionRuntime,
  call: DecodedCall,
  waited: Waited
) => Effect.Effect<CallAdmission> = Effect.fnUntraced(function* (
  runtime: SessionRuntime,
  decoded: DecodedCall,
  { sandbox: mode, asked, decision, started }: Waited
): Effect.fn.Return<CallAdmission> {
  if (decision.outcome !== "allowed-once")
    return { call: decoded, refusal: refusalOf(runtime, decision, asked?.reason) }
  if (asked !== undefined && !started) yield* applySandboxAnswer(runtime, asked, decision)

  const rewritten = rewrite(runtime, decoded, decision.arguments ?? decoded.info.arguments)
  if (Either.isLeft(rewritten)) return { call: decoded, refusal: rewritten.left }
  const call = { ...rewritten.right, widenedBy: asked?.escalation }
  const refuse = (refusal: Outcome): CallAdmission => ({ call, refusal })

  const { verdict, ceiling } = yield* hearListeners(runtime, call, "recheck")
  if (asked?.escalation !== undefined && ceiling !== undefined && isWider(mode, ceiling)) {
    return refuse(denied(`Calls are held to ${ceiling} for now, and cannot leave that sandbox.`))
  }
  // A call that was asked about only for git access requested no wider mode, so the session's current mode caps it.
  const held = ceiling !== undefined && isWider(mode, ceiling) ? ceiling : mode
  const sandbox = asked?.escalation && call.invocation.escalation ? mode : narrowest(runtime, held)
  const again = yield* judge(runtime, call, verdict?.kind === "deny" ? verdict : { kind: "allow" }, sandbox)
  if (again.kind === "deny") return refuse(denied(again.reason))

  if (started || rewritten.right !== decoded || asked?.preview?.kind !== "diff") return { call, sandbox }
  const now = yield* previewOf(runtime, call, sandbox)
  if (Either.isLeft(now)) return refuse(now.left)
  return now.right?.text === asked.preview.text ? { call, sandbox } : refuse(staleDiff)
})

const ask = Effect.fnUntraced(function* (
  runtime: SessionRuntime,
  call: DecodedCall,
  sandbox: SandboxMode,
  question: Question
): Effect.fn.Return<CallAdmission, StoreError> {
  if (runtime.turn === undefined) {
    return { call, refusal: denied("This call needs approval, which can only be asked for during a turn.") }
  }
  const previewed = yield* previewOf(runtime, call, sandbox)
  if (Either.isLeft(previewed)) return { call, refusal: previewed.left }
  const { callId, name: toolName, arguments: args, caller } = call.info
  const asked = { id: crypto.randomUUID(), toolName, callId, arguments: args, preview: previewed.right, ...question }
  // Only the model's calls can wait across a restart. The code behind a plugin's own call would be gone.
  const how = caller === undefined ? { durable: true, sandbox } : { durable: false }
  const decision = yield* requestApproval(runtime, asked, how)
  return yield* admitAfterWaiting(runtime, call, { sandbox, asked, decision })
})

/** After the listeners, judges a call by the rules, and then asks the person if it needs approval. */
const decide = (
  runtime: SessionRuntime,
  { call, verdict, ceiling, invalid }: Heard
): Effect.Effect<CallAdmission, StoreError> => {
  const refuse = (refusal: Outcome): Effect.Effect<CallAdmission> => Effect.succeed({ call, refusal })
  if (invalid !== undefined && verdict?.kind !== "deny") return refuse(invalid)
  const sandbox = narrowest(runtime, ceiling)

  return Effect.flatMap(judge(runtime, call, verdict, sandbox), (judgement) => {
    if (judgement.kind === "deny") return refuse(denied(judgement.reason))
    return Effect.matchEffect(escalationQuestion(runtime, call, sandbox, ceiling), {
      onFailure: refuse,
      onSuccess: (wider): Effect.Effect<CallAdmission, StoreError> => {
        if (wider !== undefined) {
          const { escalation } = wider
          const mode = escalation.host === undefined ? modeUnder(escalation) : sandbox
          return ask(runtime, { ...call, widenedBy: escalation }, mode, wider)
        }
        if (judgement.kind === "allow") return Effect.succeed({ call, sandbox })
        const { kind: _kind, ...question } = judgement
        return ask(runtime, call, sandbox, question)
      }
    })
  })
}

/** Listeners, then rules, then the person. Each judges the arguments as they are by then. */
export const admit = (runtime: SessionRuntime, call: DecodedCall): Effect.Effect<CallAdmission, StoreError> =>
  Effect.suspend(() => {
    const { renamed } = call.invocation
    if (renamed) {
      runtime.log.append("tool/rewritten", {
        callId: call.info.callId,
        arguments: renamed,
        ...displayOf(Either.right(call))
      })
    }
    if (runtime.composition.listeners("tools/pre-execute").length === 0) return decide(runtime, unheard(call))
    return Effect.flatMap(hearListeners(runtime, call), (heard) => decide(runtime, heard))
  })
