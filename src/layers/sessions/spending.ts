import { addUsage, type Usage } from "../../services/Message.js"
import type { CoreEventData } from "../../services/SessionEvent.js"
import type { ActiveTurn, SessionRuntime } from "./SessionRuntime.js"
import { countUsage } from "./telemetry.js"

/** Adds a reply's tokens to its turn and, for a subagent, to every session and turn above it. */
export const spend = (runtime: SessionRuntime, turn: ActiveTurn | undefined, usage: Usage, model?: string): void => {
  const { delegator, log } = runtime
  if (turn !== undefined) turn.usage = addUsage(turn.usage, usage)
  // A subagent's tokens are passed up, so they are counted at the top.
  if (delegator === undefined) return countUsage(usage, model)
  const { title } = log.state
  const subagent = { id: log.header.id, ...(title !== undefined && { title }) }
  spendAside(delegator.runtime, delegator.turn, usage, "subagent", { model, subagent })
}

/** Like `spend`, for tokens that no `assistant/message` of this session records. It logs them as `usage/added`. */
export const spendAside = (
  runtime: SessionRuntime,
  turn: ActiveTurn | undefined,
  usage: Usage,
  source: string,
  { model, subagent }: Pick<CoreEventData<"usage/added">, "model" | "subagent"> = {}
): void => {
  runtime.log.append("usage/added", { source, usage, ...(model && { model }), ...(subagent && { subagent }) })
  spend(runtime, turn, usage, model)
}

/** A subagent draws on the budget of the turn that started it, even once that turn has ended. */
export const isOverBudget = ({ handle, delegator }: SessionRuntime, turn: ActiveTurn | undefined): boolean => {
  const { tokenBudget } = handle.limits
  if (tokenBudget === undefined) return false
  if (turn !== undefined && turn.usage.inputTokens + turn.usage.outputTokens >= tokenBudget) return true
  return delegator !== undefined && isOverBudget(delegator.runtime, delegator.turn)
}
