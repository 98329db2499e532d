// Windows and prices, from the data that ships in `@pydantic/genai-prices`. Nothing is fetched.
import {
  calcPrice,
  findProvider,
  type ModelInfo,
  type PriceOptions,
  type Provider,
  TieredPrices
} from "@pydantic/genai-prices"
import { roundCost } from "../../services/Message.js"
import type { ModelPrice } from "../../services/Models.js"
import type { Cost } from "./prices.js"
import { claudeVersion } from "./providers.js"

export interface ModelKey {
  /** One of Bridle's providers, or what an AI SDK package calls itself. */
  readonly provider: string
  readonly id: string
  readonly baseUrl?: URL | undefined
}

export interface Facts {
  readonly contextWindow: number | undefined
  readonly cost: Cost | undefined
}

export interface CatalogueEntry extends Facts {
  /** For a short prompt, now. A long one, or another hour of the day, may cost more. */
  readonly price: ModelPrice | undefined
}

const dearerAbove272K = (base: number, price: number): TieredPrices =>
  new TieredPrices({ base, tiers: [{ start: 272_000, price }] })

/** Newer than the catalogue, and used only until it has them. The figures are those in `@earendil-works/pi-ai` 1.10.0. */
const newerAtOpenAi: ReadonlyArray<ModelInfo> = [
  {
    id: "gpt-6.2-sol",
    match: { equals: "gpt-6.2-sol" },
    context_window: 1_050_000,
    prices: {
      input_mtok: dearerAbove272K(2, 4),
      output_mtok: dearerAbove272K(10, 15),
      cache_read_mtok: dearerAbove272K(0.1, 0.2),
      cache_write_mtok: dearerAbove272K(2.5, 5)
    }
  }
]

/** For a model that is newer than the catalogue. A window is safe to guess, since an overflow is recovered from. */
const usualWindow = (id: string): number | undefined => {
  if (claudeVersion(id) >= 4.6 || /\bgemini-[2-9]|\bgpt-[6-9]/.test(id)) return 1_000_000
  if (id.includes("claude-")) return 200_000
  return /\bgpt-5/.test(id) ? 272_000 : undefined
}

/** GPT-5's 400,000 includes 128,000 that only the reply may use. */
const inputWindow = ({ id, context_window }: ModelInfo): number | undefined =>
  id.includes("gpt-5") && context_window === 400_000 ? 272_000 : context_window

/** The address decides first: `openai/NAME` at Azure has Azure's prices. */
const sellerOf = ({ provider, baseUrl }: ModelKey): Provider | undefined =>
  (baseUrl && findProvider({ providerApiUrl: baseUrl.href })) ??
  // The catalogue would mistake `openai-compatible` for OpenAI.
  (provider.startsWith("openai-compatible") ? undefined : findProvider({ providerId: provider.replace(/\..*/, "") }))

const newerAt = ({ id }: Provider): ReadonlyArray<ModelInfo> => (id === "openai" ? newerAtOpenAi : [])

const baseOf = (price: number | TieredPrices | undefined): number | undefined =>
  typeof price === "object" ? price.base : price

export const lookUp = (key: ModelKey): CatalogueEntry => {
  const { id } = key
  const seller = sellerOf(key)
  if (seller === undefined) return { contextWindow: undefined, cost: undefined, price: undefined }
  const newer = newerAt(seller).filter((model) => model.id === id)
  const isListed = calcPrice({}, id, { providerId: seller.id }) !== null
  const options: PriceOptions = isListed ? { providerId: seller.id } : { provider: { ...seller, models: newer } }
  const found = calcPrice({}, id, options)
  if (found === null) return { contextWindow: usualWindow(id), cost: undefined, price: undefined }

  const cost: Cost = ({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) => {
    // The catalogue throws on impossible token counts, which a server may still send.
    const count = (tokens: number): number => (tokens > 0 && tokens < Infinity ? Math.round(tokens) : 0)
    const usage = {
      input_tokens: Math.max(count(inputTokens), count(cacheReadTokens) + count(cacheWriteTokens)),
      cache_read_tokens: count(cacheReadTokens),
      cache_write_tokens: count(cacheWriteTokens),
      output_tokens: count(outputTokens)
    }
    return roundCost(calcPrice(usage, id, options)?.total_price ?? 0)
  }
  const { input_mtok, output_mtok, cache_read_mtok, cache_write_mtok } = found.model_price
  const price = {
    input: baseOf(input_mtok) ?? 0,
    output: baseOf(output_mtok) ?? 0,
    cacheRead: baseOf(cache_read_mtok),
    cacheWrite: baseOf(cache_write_mtok)
  }
  return { contextWindow: inputWindow(found.model) ?? usualWindow(id), cost, price }
}

const notForChat = /embed|tts|whisper|transcribe|audio|realtime|image|live|moderation|dall-e|^ft:/

/** The ids of a provider's models that a session could use. */
export const idsAt = (provider: string): Array<string> => {
  const seller = findProvider({ providerId: provider })
  const models = seller === undefined ? [] : [...seller.models, ...newerAt(seller)]
  const isOwn = (id: string): boolean =>
    // Google's list has Claude for Vertex, and OpenRouter's has old names without their maker.
    provider === "google" ? id.startsWith("gem") : provider !== "openrouter" || id.includes("/")
  return [
    ...new Set(models.flatMap(({ id, deprecated }) => (deprecated || notForChat.test(id) || !isOwn(id) ? [] : id)))
  ]
}
