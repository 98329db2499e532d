import * as Config from "effect/Config"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { JsonObject } from "../../services/Message.js"
import { ModelError } from "../../services/Models.js"
import { knownModel, type Provider, providers } from "./providers.js"

interface CommonOptions {
  /** In tokens. By default, what is known of the model or what its server says. */
  readonly contextWindow?: number | undefined
  /** With `false`, the model gets a short note in place of each image. */
  readonly images?: boolean | undefined
  /** How long a request may go without data. Keep-alives are not data. Ten minutes by default. */
  readonly stallTimeout?: Duration.DurationInput | undefined
  /**
   * The provider's own settings. Chat Completions: more fields for the request's body. Anthropic and OpenAI: the
   * options of their AI SDK package. `fromAiSdk`: the AI SDK's `providerOptions`, keyed by provider.
   */
  readonly providerOptions?: JsonObject | undefined
}

export interface Options extends CommonOptions {
  readonly baseUrl?: string | undefined
  /** By default `BRIDLE_API_KEY`, else the provider's usual variable. */
  readonly apiKey?: Redacted.Redacted | Config.Config<Redacted.Redacted> | undefined
}

export interface AiSdkOptions extends CommonOptions {
  /** What sessions know the model by. By default its own provider and id. */
  readonly name?: string | undefined
}

export interface Key {
  readonly value: Redacted.Redacted
  /** Where it came from, for messages. */
  readonly source: string
}

/** A model with its options settled. */
export interface Target {
  readonly name: string
  /** What the provider calls it. */
  readonly id: string
  readonly contextWindow: number | undefined
  readonly images: boolean | undefined
  readonly stallMs: number
  readonly providerOptions: JsonObject
  readonly provider?: Provider
  readonly baseUrl?: URL
  readonly key?: Key | undefined
}

/** A model that Bridle itself connects to. */
export interface Endpoint extends Target {
  readonly provider: Provider
  readonly baseUrl: URL
}

const longestTimerMs = 2 ** 31 - 1

export const toTarget = (name: string, id: string, options: CommonOptions): Target => ({
  name,
  id,
  contextWindow: options.contextWindow ?? knownModel(name)?.contextWindow,
  images: options.images ?? knownModel(name)?.images,
  stallMs: Math.min(Duration.toMillis(options.stallTimeout ?? "10 minutes"), longestTimerMs),
  providerOptions: options.providerOptions ?? {}
})

/** Its path is the one that routes such as `/chat/completions` are added to. */
export const baseUrlOf = (
  provider: Provider,
  id: string,
  given: string | undefined
): Effect.Effect<URL, ModelError> => {
  const model = `${provider}/${id}`
  const text = given ?? providers[provider].baseUrl
  const refuse = (problem: string): ModelError =>
    new ModelError({ reason: "invalid-request", model, message: `${problem}, such as http://127.0.0.1:8080/v1.` })

  if (text === undefined) return refuse(`${model} needs a base URL (--base-url, or baseUrl)`)
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    return refuse("The base URL (--base-url, or baseUrl) must be a whole http or https address")
  }
  const path = url.pathname.replace(/(\/chat\/completions)?\/*$/, "")
  const lacksVersion =
    provider === "ollama" ? !path.endsWith("/v1") : path === "" && providers[provider].baseUrl?.endsWith("/v1")
  url.pathname = lacksVersion ? `${path}/v1` : path
  return Effect.succeed(url)
}

const findKey = Effect.fnUntraced(function* (model: string, provider: Provider, given: Options["apiKey"]) {
  const refuse = (message: string): ModelError => new ModelError({ reason: "authentication", model, message })
  const { keyVariable } = providers[provider]
  const variables = keyVariable === undefined ? ["BRIDLE_API_KEY"] : ["BRIDLE_API_KEY", keyVariable]
  const sources =
    given === undefined
      ? variables.map((name) => [name, Config.withDefault(Config.redacted(name), Redacted.make(""))] as const)
      : [["the apiKey option", Redacted.isRedacted(given) ? Config.succeed(given) : given] as const]

  for (const [source, config] of sources) {
    const found = yield* Effect.mapError(config, (error) => refuse(`The key for ${model} is missing: ${error.message}`))
    const text = Redacted.value(found).trim()
    if (/[^ -~]/.test(text))
      return yield* refuse(`The key in ${source} holds characters that no key has. Copy it again.`)
    if (text !== "") return { value: Redacted.make(text), source }
  }
  if (keyVariable === undefined) return undefined
  const remedy = given === undefined ? `Set ${keyVariable} or BRIDLE_API_KEY.` : "The apiKey option is empty."
  return yield* refuse(`${model} needs a key. ${remedy}`)
})

export const resolveEndpoint = (
  provider: Provider,
  id: string,
  options: Options
): Effect.Effect<Endpoint, ModelError> =>
  Effect.gen(function* () {
    const target = toTarget(`${provider}/${id}`, id, options)
    const baseUrl = yield* baseUrlOf(provider, id, options.baseUrl)
    return { ...target, provider, baseUrl, key: yield* findKey(target.name, provider, options.apiKey) }
  })
