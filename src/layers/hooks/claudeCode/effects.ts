/** What a block and a piece of context come to on each event, in Claude Code's words. */
import type { HookOutcome, HookRun } from "../protocol.js"
import { ifAny } from "../replies.js"
import { nativeCall } from "./calls.js"

const usualStopCap = 8

/** `PreToolUse:Bash`, or the event alone. */
export const labelOf = ({ hook, occurrence, session }: HookRun): string =>
  "call" in occurrence ? `${hook.event}:${nativeCall(occurrence.call, session.workspace).name}` : hook.event

const keepGoing = ({ hook, occurrence }: HookRun, feedback: string): HookOutcome => {
  const variable = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
  const setting = hook.source.env[variable] ?? process.env[variable] ?? ""
  const cap = /^\d+$/.test(setting) ? Number(setting) : usualStopCap
  return occurrence.kind === "stop" && cap > 0 && occurrence.idleBlocks >= cap
    ? { warnings: [`is overridden after ${cap} blocks in a row with no tool call (${variable} sets the cap)`] }
    : { decision: "deny", feedback: [feedback] }
}

/** Exit code 2, or `decision: "block"`. */
export const block = (run: HookRun, reason: string): HookOutcome => {
  switch (run.hook.event) {
    case "PreToolUse":
      return { decision: "deny", reason: `${labelOf(run)} hook error: ${reason}` }
    case "UserPromptSubmit":
    case "UserPromptExpansion":
    case "PreCompact":
      return { decision: "deny", reason: `A ${run.hook.event} hook blocked this: ${reason}` }
    case "PostToolUse":
    case "PostToolUseFailure":
      return { feedback: [`${labelOf(run)} hook blocking error from "${run.hook.label}": ${reason}`] }
    case "PostToolBatch":
      return { stop: reason }
    case "Stop":
    case "SubagentStop":
      return keepGoing(run, `Stop hook feedback:\n${reason}`)
    case "Elicitation":
    case "ElicitationResult":
      return { decision: "deny", elicitation: { action: "decline" } }
    default:
      return { warnings: [`tried to block, which has no effect on this event: ${reason}`] }
  }
}

export const addContext = (
  run: HookRun,
  text: string | undefined,
  kind: "additional context" | "success"
): HookOutcome => {
  const context = ifAny(text, (trimmed) => `${labelOf(run)} hook ${kind}: ${trimmed}`)
  if (context[0] === undefined) return {}
  if (run.occurrence.kind !== "stop") return { context }
  // On Stop, context also keeps the turn going, and so counts towards the limit on how often hooks may do that.
  const { feedback, ...rest } = keepGoing(run, context[0])
  return { ...rest, context: feedback }
}
