import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { type HookExit, HookFailure, TerminalSequence } from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { parseObject } from "../../shared/text/json.js"
import { isMcpTool } from "../payloads.js"
import type { HookOutcome, HookRun } from "../protocol.js"
import { buriedReply, combine, describeExit, ifAny, noReason, plainDenial } from "../replies.js"
import { nativeCall } from "./calls.js"
import { addContext, block, labelOf } from "./effects.js"
import { decode, type Reply, type Specific } from "./replyFields.js"
import { updatedOutput } from "./results.js"

const Verdict = Schema.Struct({
  ok: Schema.Boolean,
  reason: Schema.optional(Schema.NullOr(Schema.String)),
  impossible: Schema.optional(Schema.Boolean)
})

/** Events on which a clear denial counts, even if the rest of the reply is invalid. */
const guarded = /^(PreToolUse|PermissionRequest|UserPrompt\w+|PreCompact|Elicitation\w*)$/

const ignored = (field: string, why: string): HookOutcome => ({ warnings: [`set ${field}, which is ignored: ${why}`] })

const permission = (run: HookRun, specific: Specific, legacy: Reply): HookOutcome => {
  const decision = specific.permissionDecision ?? (legacy.decision === "approve" ? "allow" : undefined)
  const reason = specific.permissionDecisionReason || legacy.reason
  if (decision === "deny") return block(run, reason || noReason)
  if (decision === "defer") return { ...block(run, reason || "Deferred by hook"), stop: "A hook deferred a tool call." }
  return { decision, reason }
}

const beforeCall = ({ occurrence, session }: HookRun, input: JsonObject | undefined): HookOutcome => {
  if (input === undefined || !("call" in occurrence)) return {}
  const { name, back } = nativeCall(occurrence.call, session.workspace)
  const answered = name === "AskUserQuestion" && input["answers"] !== undefined
  return answered ? { output: JSON.stringify({ answers: input["answers"] }) } : { arguments: back(input) }
}

const afterCall = ({ occurrence, session }: HookRun, specific: Specific): HookOutcome => {
  if (occurrence.kind !== "result") return {}
  const { call } = occurrence
  const updated = specific.updatedToolOutput ?? (isMcpTool(call.name) ? specific.updatedMCPToolOutput : undefined)
  if (updated === undefined) return {}
  const output = updatedOutput(call, session.workspace, updated)
  return output === undefined ? ignored("updatedToolOutput", "it must have the shape of tool_response") : { output }
}

const onRequest = (run: HookRun, { decision }: Specific): HookOutcome => {
  if (decision === undefined) return {}
  const { behavior, message, interrupt, updatedInput, updatedPermissions } = decision
  if (behavior === "deny") return { decision: "deny", reason: message || noReason, interrupt }
  return combine(
    { decision: "allow" },
    beforeCall(run, updatedInput),
    updatedPermissions === undefined ? {} : ignored("updatedPermissions", "only a person changes permissions")
  )
}

const forEvent = (run: HookRun, reply: Reply): HookOutcome => {
  const specific: Specific = reply.hookSpecificOutput ?? {}
  const { action, content, sessionTitle: title } = specific
  switch (run.hook.event) {
    case "SessionStart":
      return combine(
        { title, firstPrompt: specific.initialUserMessage, reloadSkills: specific.reloadSkills },
        specific.watchPaths === undefined ? {} : ignored("watchPaths", "FileChanged never occurs here")
      )
    case "UserPromptSubmit":
      return { title }
    case "PreToolUse":
      return combine(beforeCall(run, specific.updatedInput), permission(run, specific, reply))
    case "PermissionRequest":
      return onRequest(run, specific)
    case "PostToolUse":
      return afterCall(run, specific)
    case "Elicitation":
    case "ElicitationResult":
      return action === undefined ? {} : { elicitation: { action, content } }
    default:
      return {}
  }
}

const forTerminal = (terminalSequence: unknown): HookOutcome => {
  if (Schema.is(TerminalSequence)(terminalSequence)) return { terminalSequence }
  return terminalSequence ? ignored("terminalSequence", "only a bell, a title or a notification is passed on") : {}
}

const readReply = (run: HookRun, reply: Reply): HookOutcome =>
  combine(
    forEvent(run, reply),
    addContext(run, reply.hookSpecificOutput?.additionalContext, "additional context"),
    { messages: ifAny(reply.systemMessage) },
    forTerminal(reply.terminalSequence),
    reply.continue === false && run.hook.event !== "SessionStart"
      ? { stop: reply.stopReason || `A ${run.hook.event} hook stopped the turn.` }
      : {},
    reply.additionalContext === undefined ? {} : ignored("additionalContext", "it belongs in hookSpecificOutput")
  )

const fail = (run: HookRun, problem: string): HookOutcome => {
  if (run.hook.handler.onFailure !== "block") return { failed: true, warnings: [problem] }
  const reason = `[${run.hook.label}]: the hook ${problem}`
  const blocked = run.hook.event === "PermissionRequest" ? { decision: "deny" as const, reason } : block(run, reason)
  return combine(blocked, { warnings: [problem] })
}

/** A `prompt` handler's answer: the first JSON object in the model's text that has `ok`. */
const readVerdict = (run: HookRun, answer: string, continueOnBlock: boolean): HookOutcome => {
  const starts = [...answer.matchAll(/\{\s*"(ok|reason|impossible)"/g)].slice(0, 10).map(({ index }) => index)
  const ends = [...answer.matchAll(/\}/g)].slice(-50).map(({ index }) => index + 1)
  const candidates = starts.flatMap((start) => ends.flatMap((end) => parseObject(answer.slice(start, end)) ?? []))
  const verdict = candidates.find(Schema.is(Verdict))
  if (verdict === undefined) return fail(run, 'got an answer from the model with no {"ok": …} in it')
  const { event } = run.hook
  const reason = verdict.reason || noReason
  if (verdict.ok) return {}
  if (run.occurrence.kind === "stop") return verdict.impossible ? { messages: [reason] } : block(run, reason)
  const blocked = event === "PermissionRequest" ? { decision: "deny" as const, reason } : block(run, reason)
  return continueOnBlock || event.startsWith("UserPrompt") ? blocked : { ...blocked, stop: reason }
}

const readOutput = (run: HookRun, exit: HookExit): HookOutcome => {
  const { event, label } = run.hook
  const stdout = exit.stdout.trim()
  const isJson = stdout.startsWith("{") && (stdout.endsWith("}") || plainDenial(stdout, event) !== undefined)
  const decoded = isJson ? decode(event, parseObject(stdout)) : undefined
  const reply = decoded && Either.getOrUndefined(decoded)
  const said = reply === undefined ? buriedReply(stdout) : readReply(run, reply)
  const problems = decoded?._tag === "Left" ? { warnings: [decoded.left] } : {}

  const denial = guarded.test(event)
    ? plainDenial(stdout, event)
    : reply?.decision === "block"
      ? reply.reason || noReason
      : undefined
  if (denial !== undefined && event === "PermissionRequest")
    return combine(said, problems, { decision: "deny", reason: denial })
  if (denial !== undefined) return combine(said, problems, block(run, denial))
  if (exit.code === 2)
    return combine(
      { ...said, decision: undefined },
      problems,
      block(run, `[${label}]: ${exit.stderr.trim() || noReason}`)
    )

  if (decoded?._tag === "Left") return fail(run, decoded.left)
  if (exit.code !== 0) {
    const tolerated = reply !== undefined && run.hook.handler.onFailure !== "block"
    return combine(said, tolerated ? { warnings: [describeExit(exit)] } : fail(run, describeExit(exit)))
  }
  if (reply !== undefined) return said
  if (/^(SessionStart|UserPrompt\w+)$/.test(event)) return combine(said, addContext(run, stdout, "success"))
  return stdout.startsWith("{") ? fail(run, "wrote a reply that is not valid JSON") : said
}

export const read = (run: HookRun, result: HookExit | HookFailure): HookOutcome => {
  const { handler } = run.hook
  if (result instanceof HookFailure) return fail(run, result.message)
  if (handler.type === "prompt") return readVerdict(run, result.stdout, handler.continueOnBlock === true)
  return readOutput(run, result)
}

/** What wakes the model when an `asyncRewake` hook exits with code 2. */
export const rewake = (run: HookRun, { code, stderr, stdout }: HookExit): HookOutcome | undefined => {
  const { asyncRewake, rewakeMessage, rewakeSummary } = run.hook.handler
  if (asyncRewake !== true || code !== 2) return undefined
  const heading = rewakeMessage ?? `${labelOf(run)} hook feedback:`
  return { feedback: [`${heading}\n${stderr.trim() || stdout.trim()}`], messages: ifAny(rewakeSummary) }
}
