import * as Schema from "effect/Schema"

const KiB = 1024
const MiB = 1024 * KiB

const Count = Schema.Number.pipe(Schema.int(), Schema.positive())

/** Past a limit, the answer is a quick refusal that names it. */
export const Limits = Schema.Struct({
  configFileBytes: Count,
  groupDepth: Count,
  yamlAliases: Count,
  toolResultBytes: Count,
  parallelToolCalls: Count,
  hookOutputBytes: Count,
  mcpMessageBytes: Count,
  mcpListPages: Count,
  mcpListEntries: Count,
  imageBytes: Count,
  webhookBodyBytes: Count,
  dynamicSourceBytes: Count,
  dynamicMemoryBytes: Count,
  dynamicComputeMs: Count,
  dynamicPlugins: Count,
  subagentDepth: Schema.NonNegativeInt,
  /** One reply of a model: its text, reasoning and calls. */
  replyBytes: Schema.optional(Count),
  /** The arguments of one call in a reply. */
  toolArgumentBytes: Schema.optional(Count),
  /** Steps in one turn. */
  maxSteps: Count,
  /** Input and output tokens, summed over one turn's requests, its subagents' and summaries' included. */
  tokenBudget: Schema.optional(Count),
  /** Dollars over a session's whole life, its subagents' and summaries' included. */
  maxCost: Schema.optional(Schema.Finite.pipe(Schema.positive())),
  /** Output tokens in one request. */
  maxOutputTokens: Schema.optional(Count)
})
export type Limits = typeof Limits.Type

/** The limits that a session can have of its own. */
export const TurnLimits = Limits.pick("maxSteps", "tokenBudget", "maxCost", "maxOutputTokens")
export type TurnLimits = typeof TurnLimits.Type

/** The limits that a session was given. Any others are the host's. */
export const OwnLimits = Schema.partial(TurnLimits)
export type OwnLimits = typeof OwnLimits.Type

export interface ReplyLimits {
  readonly replyBytes: number
  readonly toolArgumentBytes: number
}

export const defaultReplyLimits: ReplyLimits = { replyBytes: 4 * MiB, toolArgumentBytes: 2 * MiB }

export const defaultLimits: Limits = {
  configFileBytes: 2 * MiB,
  groupDepth: 32,
  yamlAliases: 100,
  toolResultBytes: 64 * KiB,
  parallelToolCalls: 10,
  hookOutputBytes: MiB,
  mcpMessageBytes: 32 * MiB,
  mcpListPages: 1_000,
  mcpListEntries: 10_000,
  imageBytes: 20 * MiB,
  webhookBodyBytes: 25 * MiB,
  dynamicSourceBytes: 256 * KiB,
  dynamicMemoryBytes: 64 * MiB,
  dynamicComputeMs: 5_000,
  dynamicPlugins: 32,
  subagentDepth: 3,
  ...defaultReplyLimits,
  maxSteps: 1_000
}
