import * as Config from "effect/Config"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { notEffect4 } from "../../services/effect/effect4.js"
import { describeParseError } from "../../services/decoding.js"
import { defaultReplyLimits, type ReplyLimits } from "../../services/Limits.js"
import type { JsonObject } from "../../services/Message.js"
import { ModelError, type ModelPrice } from "../../services/Models.js"
import { Settings } from "../../services/Settings.js"
import { describeCause } from "../shared/text/describeError.js"
import { type HeaderValue, type Headers, resolveHeaders } from "./headers.js"
import { factsOf } from "./facts.js"
import { type Cost, Price } from "./prices.js"
import { type Provider, providers, takesOnlyText } from "./providers.js"

interface CommonOptions {
  /** In tokens. By default, what the catalogue or its server says. */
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
  /** Sent with every request. A `Redacted` value is kept out of error messages. */
  readonly headers?: Readonly<Record<string, HeaderValue>> | undefined
  /** By default, the catalogue's. */
  readonly price?: ModelPrice | undefined
  /** Models to go on with, in order, when this one's retries are spent or it has no credit. */
  readonly fallback?: ReadonlyArray<string> | undefined
  /** The most requests that a host sends it at once with one key. Others wait their turn. */
  readonly maxConcurrent?: number | undefined
}

/** Every form that `apiKey` takes. */
export type AnyKey = Redacted.Redacted | Effect.Effect<Redacted.Redacted, unknown, unknown>

/** The functions of `Model` take any key. To annotate options whose key is an Effect, write `Options<AnyKey>`. */
export interface Options<
  Key extends AnyKey = Redacted.Redacted | Config.Config<Redacted.Redacted>
> extends CommonOptions {
  readonly baseUrl?: string | undefined
  /**
   * By default `BRIDLE_API_KEY`, else the provider's usual variable. A `Config` or an Effect is run for each request,
   * with the host's services and the session's.
   */
  readonly apiKey?: Key | undefined
  /** Where `apiKey` comes from, for the message that says it was refused. */
  readonly keySource?: string | undefined
}

export interface AiSdkOptions extends CommonOptions {
  /** What sessions know the model by. By default its own provider and id. */
  readonly name?: string | undefined
}

export interface ApiKey {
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
  readonly headers: Headers
  readonly limits: ReplyLimits
  readonly cost: Cost | undefined
  /** The user gave the price, so it is used even if the provider reports a cost of its own. */
  readonly hasOwnPrice: boolean
  readonly provider?: Provider
  readonly baseUrl?: URL
  readonly key?: ApiKey | undefined
}

/** A model that Bridle itself connects to. */
export interface Endpoint extends Target {
  readonly provider: Provider
  readonly baseUrl: URL
}

const longestTimerMs = 2 ** 31 - 1

const checkNumbers = Schema.validate(
  Schema.Struct({ price: Schema.optional(Price), maxConcurrent: Schema.optional(Schema.Int.pipe(Schema.positive())) }),
  { onExcessProperty: "error" }
)

export interface Identity {
  readonly name: string
  readonly id: string
  /** One of Bridle's providers, or what an AI SDK package calls itself. */
  readonly provider: string
  readonly baseUrl?: URL
}

export const resolveTarget = (identity: Identity, options: CommonOptions): Effect.Effect<Target, ModelError> =>
  Effect.gen(function* () {
    const { name, id } = identity
    const { price, maxConcurrent } = options
    if ((price ?? maxConcurrent) !== undefined) {
      yield* Effect.mapError(
        checkNumbers({ price, maxConcurrent }),
        (error) =>
          new ModelError({ reason: "invalid-request", model: name, message: `${name}: ${describeParseError(error)}` })
      )
    }
    const settings = yield* Effect.serviceOption(Settings)
    const limits = settings._tag === "Some" ? settings.value.limits : undefined
    return {
      name,
      id,
      ...(yield* factsOf(identity, options)),
      hasOwnPrice: price !== undefined,
      images: options.images ?? (takesOnlyText(name) ? false : undefined),
      stallMs: Math.min(Duration.toMillis(options.stallTimeout ?? "10 minutes"), longestTimerMs),
      providerOptions: options.providerOptions ?? {},
      headers: yield* resolveHeaders(name, options.headers ?? {}),
      limits: {
        replyBytes: limits?.replyBytes ?? defaultReplyLimits.replyBytes,
        toolArgumentBytes: limits?.toolArgumentBytes ?? defaultReplyLimits.toolArgumentBytes
      }
    }
  })

/** The base URL, to whose path routes such as `/chat/completions` are added. */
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

/** Where a key that was not given is looked for, in order. */
export const keyVariablesOf = (provider: Provider): ReadonlyArray<string> => [
  "BRIDLE_API_KEY",
  ...(providers[provider].keyVariables ?? [])
]

const findKey = Effect.fnUntraced(function* (
  { name: model, headers }: Pick<Target, "name" | "headers">,
  provider: Provider,
  { apiKey: given, keySource = "the apiKey option" }: Options<AnyKey>
) {
  const refuse = (message: string): ModelError => new ModelError({ reason: "authentication", model, message })
  const isSent = (header: string): boolean => headers.values.has(header)
  // A header that carries a key takes the place of the environment's, which may be for another server.
  const keyHeaders = provider === "anthropic" ? ["x-api-key", "api-key"] : ["authorization", "api-key"]
  if (given === undefined && keyHeaders.some(isSent)) return undefined
  const { keyVariables } = providers[provider]
  const variables = keyVariablesOf(provider)
  const sources =
    given === undefined
      ? variables.map((name) => [name, Config.withDefault(Config.redacted(name), Redacted.make(""))] as const)
      : [[keySource, Redacted.isRedacted(given) ? Effect.succeed(given) : given] as const]

  for (const [source, config] of sources) {
    const found = yield* Effect.catchAllCause(
      // The session supplies the services, and one that it lacks is a failure like any other.
      Effect.suspend(() => notEffect4(config, '"apiKey"') as Effect.Effect<Redacted.Redacted, unknown>),
      (cause) => refuse(`The key for ${model} is missing: ${describeCause(cause)}`)
    )
    if (!Redacted.isRedacted(found)) return yield* refuse(`The key for ${model} must be Redacted.`)
    const text = Redacted.value(found).trim()
    if (/[^ -~]/.test(text))
      return yield* refuse(`The key in ${source} holds characters that no key has. Copy it again.`)
    if (text !== "") return { value: Redacted.make(text), source }
  }
  if (keyVariables === undefined || isSent("authorization")) return undefined
  const remedy = given === undefined ? `Set ${keyVariables[0]} or BRIDLE_API_KEY.` : "The apiKey option is empty."
  return yield* refuse(`${model} needs a key. ${remedy}`)
})

export type Credentials = Pick<Endpoint, "key" | "headers">

export const credentialsFor = (
  { name, provider }: Endpoint,
  options: Options<AnyKey>
): Effect.Effect<Credentials, ModelError> =>
  Effect.flatMap(resolveHeaders(name, options.headers ?? {}), (headers) =>
    Effect.map(findKey({ name, headers }, provider, options), (key) => ({ headers, key }))
  )

/** Resolves a model's endpoint, without its key or headers. */
export const locate = (provider: Provider, id: string, options: Options<AnyKey>): Effect.Effect<Endpoint, ModelError> =>
  Effect.gen(function* () {
    const baseUrl = yield* baseUrlOf(provider, id, options.baseUrl)
    const identity = { name: `${provider}/${id}`, id, provider, baseUrl }
    return { ...(yield* resolveTarget(identity, { ...options, headers: {} })), provider, baseUrl }
  })

export const resolveEndpoint = (
  provider: Provider,
  id: string,
  options: Options<AnyKey>
): Effect.Effect<Endpoint, ModelError> =>
  Effect.flatMap(locate(provider, id, options), (endpoint) =>
    Effect.map(credentialsFor(endpoint, options), (credentials) => ({ ...endpoint, ...credentials }))
  )
