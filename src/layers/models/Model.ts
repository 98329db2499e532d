import type { LanguageModelV3 } from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import { type ModelDefinition, ModelError } from "../../services/Models.js"
import { didYouMean } from "../shared/text/suggest.js"
import type { LanguageModelV4 } from "./aiSdk/specification.js"
import * as ChatCompletions from "./chat/ChatCompletions.js"
import { type AiSdkOptions, type AnyKey, baseUrlOf, locate, type Options, resolveTarget } from "./Endpoint.js"
import { connectPerKey } from "./perKey.js"
import { isProvider, type Provider, providers } from "./providers.js"

export type { LanguageModelV4 } from "./aiSdk/specification.js"
export type { AiSdkOptions, AnyKey, Options } from "./Endpoint.js"

const aiSdk = Effect.promise(() => import("./aiSdk/AiSdk.js"))
const hosted = Effect.promise(() => import("./hosted.js"))

const define = (provider: Provider, id: string, options: Options<AnyKey> = {}): ModelDefinition => ({
  name: `${provider}/${id}`,
  fallback: options.fallback,
  maxConcurrent: options.maxConcurrent,
  connect: Effect.flatMap(locate(provider, id, options), (located) =>
    connectPerKey(located, options, (endpoint) =>
      provider === "anthropic" || provider === "openai"
        ? Effect.flatMap(hosted, ({ connect }) => connect(endpoint))
        : ChatCompletions.connect(endpoint)
    )
  )
})

export const deepseek = (name: string, options?: Options<AnyKey>): ModelDefinition => define("deepseek", name, options)

export const anthropic = (name: string, options?: Options<AnyKey>): ModelDefinition =>
  define("anthropic", name, options)

/** Through the Responses API, with nothing stored at OpenAI. */
export const openai = (name: string, options?: Options<AnyKey>): ModelDefinition => define("openai", name, options)

/** Gemini, through Google's Chat Completions route. */
export const google = (name: string, options?: Options<AnyKey>): ModelDefinition => define("google", name, options)

/** The name is OpenRouter's own, such as `anthropic/claude-sonnet-5.5`. */
export const openrouter = (name: string, options?: Options<AnyKey>): ModelDefinition =>
  define("openrouter", name, options)

export const ollama = (name: string, options?: Options<AnyKey>): ModelDefinition => define("ollama", name, options)

/** Any Chat Completions server, such as llama.cpp, vLLM or a gateway. */
export const openaiCompatible = (
  name: string,
  options: Options<AnyKey> & { readonly baseUrl: string }
): ModelDefinition => define("openai-compatible", name, options)

/** A model from any AI SDK provider package. Its address, key and proxy are that package's business. */
export const fromAiSdk = (model: LanguageModelV3 | LanguageModelV4, options: AiSdkOptions = {}): ModelDefinition => {
  const name = options.name ?? `${model.provider}/${model.modelId}`
  const target = resolveTarget({ name, id: model.modelId, provider: model.provider }, options)
  return {
    name,
    fallback: options.fallback,
    maxConcurrent: options.maxConcurrent,
    connect: Effect.flatMap(Effect.zip(aiSdk, target), ([{ connect }, settled]) => connect(model, settled))
  }
}

/** For a name that a person typed: `PROVIDER/NAME`, where the name may hold more slashes. */
export const fromName = (name: string, options: Options<AnyKey> = {}): Effect.Effect<ModelDefinition, ModelError> => {
  const [, provider, id] = /^([^/\s]+)\/(\S+)$/.exec(name.trim()) ?? []
  const known = Object.keys(providers)
  const refuse = (problem: string): ModelError =>
    new ModelError({ reason: "unknown-model", model: name, message: `${problem} Providers: ${known.join(", ")}.` })

  if (provider === undefined || id === undefined) {
    return refuse(`"${name}" is not a model name. Write PROVIDER/NAME, such as deepseek/deepseek-flash.`)
  }
  if (!isProvider(provider)) return refuse(`There is no provider "${provider}".${didYouMean(provider, known)}`)
  return Effect.as(baseUrlOf(provider, id, options.baseUrl), define(provider, id, options))
}
