import { addUsage, type Usage } from "../../services/Message.js"
import type { ActiveTurn, SessionRuntime } from "./SessionRuntime.js"

/** Adds a reply's tokens to its turn, and to each session and turn that delegated on the way to it. */
export const spend = ({ delegator }: SessionRuntime, turn: ActiveTurn | undefined, usage: Usage): void => {
  if (turn !== undefined) turn.usage = addUsage(turn.usage, usage)
  if (delegator !== undefined) spendAside(delegator.runtime, delegator.turn, usage, "subagent")
}

/** The same for tokens that no `assistant/message` of this session records. */
export const spendAside = (
  runtime: SessionRuntime,
  turn: ActiveTurn | undefined,
  usage: Usage,
  source: string
): void => {
  runtime.log.append("usage/added", { source, usage })
  spend(runtime, turn, usage)
}

/** A subagent draws on the budget of the turn that started it, even once that turn has ended. */
export const isOverBudget = ({ handle, delegator }: SessionRuntime, turn: ActiveTurn | undefined): boolean => {
  const { tokenBudget } = handle.limits
  if (tokenBudget === undefined) return false
  if (turn !== undefined && turn.usage.inputTokens + turn.usage.outputTokens >= tokenBudget) return true
  return delegator !== undefined && isOverBudget(delegator.runtime, delegator.turn)
}
