import * as Effect from "effect/Effect"
import type { ModelPrice } from "../../services/Models.js"
import { isLoopback } from "../shared/network/loopback.js"
import type { Facts, ModelKey } from "./catalogue.js"
import { costAt } from "./prices.js"

/**
 * Whether the model runs locally. If so the catalogue is skipped: it takes some 60 ms to load, and would not know it.
 */
export const isLocal = ({ provider, baseUrl }: ModelKey): boolean =>
  provider === "ollama" || (provider === "openai-compatible" && baseUrl !== undefined && isLoopback(baseUrl))

/** What was given, and for the rest what the catalogue says. */
export const factsOf = (
  key: ModelKey,
  { contextWindow, price }: { readonly contextWindow?: number | undefined; readonly price?: ModelPrice | undefined }
): Effect.Effect<Facts> => {
  const cost = price && costAt(price)
  if (isLocal(key) || (contextWindow !== undefined && cost !== undefined))
    return Effect.succeed({ contextWindow, cost })
  return Effect.promise(async () => {
    const known = (await import("./catalogue.js")).lookUp(key)
    return { contextWindow: contextWindow ?? known.contextWindow, cost: cost ?? known.cost }
  })
}
