import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type HookExit, HookFailure } from "../../../services/HookRunner.js"
import { JsonObject } from "../../../services/Message.js"
import { asObject, parseObject, withoutNullish } from "../../shared/text/json.js"
import type { HookOutcome, HookRun } from "../protocol.js"
import { buriedReply, combine, decodeReply, describeExit, ifAny, noReason, plainDenial } from "../replies.js"
import { nativeCall } from "./tools.js"

const text = Schema.optional(Schema.String)
const flag = Schema.optional(Schema.Boolean)

const Reply = Schema.Struct({
  continue: flag,
  stopReason: text,
  suppressOutput: flag,
  systemMessage: text,
  decision: Schema.optional(Schema.Literal("block")),
  reason: text,
  hookSpecificOutput: Schema.optional(
    Schema.Struct({
      hookEventName: Schema.String,
      additionalContext: text,
      permissionDecision: Schema.optional(Schema.Literal("allow", "deny")),
      permissionDecisionReason: text,
      updatedInput: Schema.optional(JsonObject),
      decision: Schema.optional(Schema.Struct({ behavior: Schema.Literal("allow", "deny"), message: text }))
    })
  )
})
type Reply = typeof Reply.Type

const stopping = ["continue", "stopReason", "suppressOutput"]
const blocking = ["decision", "reason"]
const context = "hookSpecificOutput.additionalContext"

/** The fields that each event takes besides `systemMessage`. Any other voids the reply. */
const fieldsOf: Readonly<Record<string, ReadonlyArray<string>>> = {
  SessionStart: [...stopping, context],
  SubagentStart: [...stopping, context],
  UserPromptSubmit: [...stopping, ...blocking, context],
  PreToolUse: [
    ...blocking,
    context,
    ...["permissionDecision", "permissionDecisionReason", "updatedInput"].map((key) => `hookSpecificOutput.${key}`)
  ],
  PermissionRequest: ["hookSpecificOutput.decision"],
  PostToolUse: [...stopping, ...blocking, context],
  Stop: [...stopping, ...blocking],
  SubagentStop: [...stopping, ...blocking],
  PreCompact: stopping,
  PostCompact: stopping
}

/** Why Codex would refuse a reply that has the right types. */
const refusal = (event: string, { hookSpecificOutput: specific, ...top }: Reply): string | undefined => {
  const said = [
    ...Object.entries(top).filter(([key, value]) => value !== { continue: true, suppressOutput: false }[key]),
    ...Object.entries(specific ?? {}).map(([key, value]) => [`hookSpecificOutput.${key}`, value] as const)
  ]
  const taken = ["systemMessage", "hookSpecificOutput.hookEventName", ...(fieldsOf[event] ?? [])]
  const [foreign] = said.find(([key]) => !taken.includes(key)) ?? []
  if (foreign !== undefined) return `${foreign}: Codex does not take it on ${event}`
  if ((specific?.permissionDecision === "allow") !== (specific?.updatedInput !== undefined)) {
    return 'Codex takes "allow" and updatedInput only together'
  }
  return top.decision === "block" && !top.reason?.trim() ? "a block needs a reason" : undefined
}

/** To Codex, `null` is the same as leaving a field out. */
const withoutNulls = (json: JsonObject, nested: ReadonlyArray<string>): JsonObject => {
  const [key, ...deeper] = nested
  const inner = key !== undefined &&
    Predicate.isRecord(json[key]) && { [key]: withoutNulls(asObject(json[key]), deeper) }
  return { ...withoutNullish(json), ...inner }
}

const decode = (event: string, stdout: string): Either.Either<Reply, string> => {
  const json = parseObject(stdout)
  return Either.flatMap(
    decodeReply(Reply, json && withoutNulls(json, ["hookSpecificOutput", "decision"]), "error"),
    (reply) => {
      const fault = refusal(event, reply)
      return fault === undefined ? Either.right(reply) : Either.left(`wrote a reply that is not valid (${fault})`)
    }
  )
}

const escapeXml = (reason: string): string =>
  reason.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/** `undefined` on an event that cannot be blocked. */
const block = ({ hook: { event, position } }: HookRun, reason: string): HookOutcome | undefined => {
  switch (event) {
    case "PreToolUse":
      return { decision: "deny", reason: `Command blocked by PreToolUse hook: ${reason}` }
    case "UserPromptSubmit":
      return { decision: "deny", reason: `A UserPromptSubmit hook blocked this: ${reason}` }
    case "PermissionRequest":
    case "PostToolUse":
      return { decision: "deny", reason }
    case "Stop":
    case "SubagentStop": {
      const id = [event, ...position].join(":")
      return { decision: "deny", feedback: [`<hook_prompt hook_run_id="${id}">${escapeXml(reason)}</hook_prompt>`] }
    }
    default:
      return undefined
  }
}

const rewrite = (run: HookRun, input: JsonObject | undefined): HookOutcome => {
  if (input === undefined || run.occurrence.kind !== "call") return {}
  return Either.match(nativeCall(run.occurrence.call, run.session.workspace).back(input), {
    onRight: (args): HookOutcome => ({ arguments: args }),
    onLeft: (fault) => ({
      decision: "deny",
      reason: `A PreToolUse hook's updatedInput is not valid: ${fault}.`,
      warnings: [`gave an updatedInput that is not valid: ${fault}`]
    })
  })
}

const halt = ({ hook: { event } }: HookRun, reason = `A ${event} hook stopped the turn.`): HookOutcome => {
  if (event === "PostToolUse") return { output: reason }
  return event === "SubagentStart" ? {} : { stop: reason }
}

const readReply = (run: HookRun, reply: Reply): HookOutcome => {
  const specific = reply.hookSpecificOutput
  return combine(
    { context: ifAny(specific?.additionalContext), messages: ifAny(reply.systemMessage) },
    rewrite(run, specific?.updatedInput),
    specific?.decision?.behavior === "allow" ? { decision: "allow" } : {},
    (reply.decision === "block" ? block(run, reply.reason ?? noReason) : undefined) ?? {},
    reply.continue === false ? halt(run, reply.stopReason) : {}
  )
}

const fail = (run: HookRun, problem: string): HookOutcome => {
  const blocked = run.hook.handler.onFailure === "block" ? block(run, `the hook ${problem}`) : undefined
  return combine(blocked ?? { failed: true }, { warnings: [problem] })
}

/** Events on which a clear denial counts even in an invalid reply, although Codex would let the action through. */
const guarded = /^(PreToolUse|PermissionRequest|UserPromptSubmit)$/

export const read = (run: HookRun, result: HookExit | HookFailure): HookOutcome => {
  if (result instanceof HookFailure) return fail(run, result.message)
  const { event } = run.hook
  const [stdout, stderr] = [result.stdout.trim(), result.stderr.trim()]
  const denial = guarded.test(event) ? plainDenial(stdout, event) : undefined

  if (result.code === 2) {
    const reason = stderr || denial || (guarded.test(event) ? noReason : undefined)
    return (reason === undefined ? undefined : block(run, reason)) ?? fail(run, describeExit(result))
  }
  const decoded =
    result.code !== 0 ? Either.left(describeExit(result)) : /^[[{]/.test(stdout) ? decode(event, stdout) : undefined
  if (decoded === undefined) {
    const isContext = /^(SessionStart|SubagentStart|UserPromptSubmit)$/.test(event)
    return combine(buriedReply(stdout), isContext ? { context: ifAny(stdout) } : {})
  }
  if (denial === undefined) return Either.isRight(decoded) ? readReply(run, decoded.right) : fail(run, decoded.left)
  return combine(
    Either.isRight(decoded) ? readReply(run, decoded.right) : { warnings: [`${decoded.left}. Its denial holds`] },
    block(run, denial) ?? {}
  )
}
