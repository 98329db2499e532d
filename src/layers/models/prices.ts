import * as Schema from "effect/Schema"
import { roundCost, type Usage } from "../../services/Message.js"
import type { ModelPrice } from "../../services/Models.js"

const Dollars = Schema.Finite.pipe(Schema.nonNegative())

export const Price: Schema.Schema<ModelPrice> = Schema.Struct({
  input: Dollars,
  output: Dollars,
  cacheRead: Schema.optional(Dollars),
  cacheWrite: Schema.optional(Dollars)
})

/** What one request costs, in dollars. */
export type Cost = (usage: Usage) => number

export const costAt =
  ({ input, output, cacheRead = input, cacheWrite = input }: ModelPrice): Cost =>
  ({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) => {
    const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens)
    const prompt = fresh * input + cacheReadTokens * cacheRead + cacheWriteTokens * cacheWrite
    return roundCost((prompt + outputTokens * output) / 1e6)
  }

/** A cost that the provider itself reported is kept. */
export const priced = (usage: Usage, cost: Cost | undefined): Usage =>
  cost === undefined || usage.cost !== undefined ? usage : { ...usage, cost: cost(usage) }
