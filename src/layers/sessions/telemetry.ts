// Span attributes and metrics, named as in OpenTelemetry's conventions for generative AI where those have a name.
// None holds what was said, and no metric is labelled by session or owner.
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricLabel from "effect/MetricLabel"
import * as Predicate from "effect/Predicate"
import type * as Tracer from "effect/Tracer"
import type { FinishedCall } from "../../services/ExtensionPoints.js"
import type { Usage } from "../../services/Message.js"
import type { ModelReply } from "../../services/Models.js"
import type { LiveLog } from "./log/LiveLog.js"

type Attributes = Record<string, unknown>

const seconds = MetricBoundaries.exponential({ start: 0.01, factor: 4, count: 10 })

const tokens = Metric.counter("bridle_tokens_total", { description: "Tokens, by model and type.", incremental: true })
const cost = Metric.counter("bridle_cost_dollars_total", { description: "Cost, where it is known.", incremental: true })
const toolFailures = Metric.counter("bridle_tool_failures_total", {
  description: "Calls that failed or were refused.",
  incremental: true
})
const modelTime = Metric.histogram("bridle_model_duration_seconds", seconds, "A model request, with its retries.")
const toolTime = Metric.histogram("bridle_tool_duration_seconds", seconds, "A tool's own running time.")
const turnTime = Metric.histogram(
  "bridle_turn_duration_seconds",
  seconds,
  "A turn, up to its end or a wait for a person."
)

type Labels = ReadonlyArray<MetricLabel.MetricLabel>

/** Makes metric labels with these names. Each array is cached, since Effect finds a series faster by the same array. */
const labelled = (...names: ReadonlyArray<string>): ((...values: ReadonlyArray<string>) => Labels) => {
  const made = new Map<string, Labels>()
  return (...values) => {
    const key = values.join("\n")
    const labels = made.get(key) ?? names.map((name, position) => MetricLabel.make(name, values[position] ?? ""))
    made.set(key, labels)
    return labels
  }
}

const byModel = labelled("model")
const byModelAndType = labelled("model", "type")
const byModelAndOutcome = labelled("model", "outcome")
const byOutcome = labelled("outcome")
const byTool = labelled("tool")
const byToolAndCode = labelled("tool", "code")

const errorType = (cause: Cause.Cause<unknown>): string => {
  if (Cause.isInterruptedOnly(cause)) return "interrupted"
  const error = Cause.squash(cause)
  return Cause.isFailure(cause) && Predicate.hasProperty(error, "reason") ? String(error.reason) : "defect"
}

export const turnAttributes = ({ header: { id, owner }, state }: LiveLog): Attributes => ({
  "bridle.session": id,
  "bridle.turn": state.turn,
  ...(owner !== undefined && { "bridle.owner": owner }),
  "gen_ai.operation.name": "invoke_agent",
  "gen_ai.agent.name": state.preset,
  "gen_ai.conversation.id": id
})

export const modelAttributes = ({ header }: LiveLog, model: string): Attributes => ({
  "gen_ai.operation.name": "chat",
  "gen_ai.provider.name": model.split("/", 1)[0],
  "gen_ai.request.model": model,
  "gen_ai.conversation.id": header.id
})

export const toolAttributes = ({ header }: LiveLog, call: { name: string; callId: string }): Attributes => ({
  "gen_ai.operation.name": "execute_tool",
  "gen_ai.tool.name": call.name,
  "gen_ai.tool.call.id": call.callId,
  "gen_ai.tool.type": "function",
  "gen_ai.conversation.id": header.id
})

export const countUsage = (usage: Usage, model = "unknown"): void => {
  const { inputTokens: input, outputTokens: output, cacheReadTokens: cache_read, cacheWriteTokens: cache_write } = usage
  for (const [type, count] of Object.entries({ input, output, cache_read, cache_write })) {
    if (count) tokens.unsafeUpdate(count, byModelAndType(model, type))
  }
  if (usage.cost) cost.unsafeUpdate(usage.cost, byModel(model))
}

/** `stopReason` is absent if the turn only waits. */
export const recordTurn = (
  span: Tracer.Span,
  exit: Exit.Exit<{ readonly stopReason: string } | undefined, unknown>,
  ms: number
): void => {
  if (Exit.isFailure(exit)) span.attribute("error.type", errorType(exit.cause))
  const outcome = Exit.isFailure(exit) ? "error" : (exit.value?.stopReason ?? "waiting")
  turnTime.unsafeUpdate(ms / 1000, byOutcome(outcome))
}

export const recordRequest = (
  span: Tracer.Span,
  exit: Exit.Exit<ModelReply, unknown>,
  model: string,
  ms: number
): void => {
  const outcome = Exit.isSuccess(exit) ? "ok" : errorType(exit.cause)
  modelTime.unsafeUpdate(ms / 1000, byModelAndOutcome(model, outcome))
  if (Exit.isFailure(exit)) return span.attribute("error.type", outcome)
  const { usage, finish, content, model: answeredBy = model } = exit.value
  const calls = finish === "stop" && content.some(({ type }) => type === "tool-call")
  span.attribute("gen_ai.response.model", answeredBy)
  span.attribute("gen_ai.response.finish_reasons", [calls ? "tool_calls" : finish])
  span.attribute("gen_ai.usage.input_tokens", usage.inputTokens)
  span.attribute("gen_ai.usage.output_tokens", usage.outputTokens)
  if (usage.cacheReadTokens) span.attribute("gen_ai.usage.cache_read.input_tokens", usage.cacheReadTokens)
  if (usage.cacheWriteTokens) span.attribute("gen_ai.usage.cache_creation.input_tokens", usage.cacheWriteTokens)
}

export const recordCall = (span: Tracer.Span, { call, outcome, executed, durationMs }: FinishedCall): void => {
  const { isError, code = "TOOL_FAILED" } = outcome
  // Unknown tools share one label, since the model may make up any number of names.
  const tool = isError && code === "UNKNOWN_TOOL" ? "(unknown)" : call.name
  if (executed) toolTime.unsafeUpdate(durationMs / 1000, byTool(tool))
  if (!isError) return
  if (span.status._tag === "Started") span.attribute("error.type", code)
  toolFailures.unsafeUpdate(1, byToolAndCode(tool, code))
}
