// The models of `bridle`, with keys as plain strings.
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Models from "../../layers/models/Model.js"
import * as ScriptedModel from "../../layers/models/ScriptedModel.js"
import { describeError } from "../../layers/shared/text/describeError.js"
import { ModelError } from "../../services/Models.js"
import { Session } from "../../services/Session.js"
import type { JsonObject, Message } from "./data.js"
import { checkKeys } from "./options.js"
import { callUser } from "./run.js"
import type { ModelDefinition, Tool } from "./types.js"

/** docs/models.md explains them. */
export interface CommonOptions {
  readonly contextWindow?: number | undefined
  readonly images?: boolean | undefined
  /** In milliseconds. */
  readonly stallTimeout?: number | undefined
  readonly providerOptions?: JsonObject | undefined
  /** Their values are kept out of error messages. */
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** In dollars for a million tokens. */
  readonly price?:
    | { readonly input: number; readonly output: number; readonly cacheRead?: number; readonly cacheWrite?: number }
    | undefined
  readonly fallback?: ReadonlyArray<string> | undefined
  readonly maxConcurrent?: number | undefined
}

export interface Options extends CommonOptions {
  readonly baseUrl?: string | undefined
  /** By default `BRIDLE_API_KEY`, else the provider's usual variable. A function is called for each request. */
  readonly apiKey?:
    string | ((session: { readonly owner: string | undefined }) => string | PromiseLike<string>) | undefined
}

const commonKeys: ReadonlyArray<keyof CommonOptions> = [
  "contextWindow",
  "images",
  "stallTimeout",
  "providerOptions",
  "headers",
  "price",
  "fallback",
  "maxConcurrent"
]

const hidingHeaders = <Given extends CommonOptions>({ headers, ...options }: Given) => ({
  ...options,
  headers: headers && Record.map(headers, Redacted.make)
})

const toCore = (given: Options = {}): Models.Options<Models.AnyKey> => {
  // With the AI SDK's spelling, `baseURL`, prompts that were meant for a gateway would go to the provider.
  checkKeys(given, [...commonKeys, "baseUrl", "apiKey"], "A model")
  const { apiKey, ...options } = given
  if (apiKey === undefined) return hidingHeaders(options)
  if (typeof apiKey === "string") return { ...hidingHeaders(options), apiKey: Redacted.make(apiKey) }
  if (typeof apiKey !== "function") throw new TypeError('"apiKey" must be a string, or a function that gives one.')
  const key = Effect.flatMap(Session, ({ header }) => callUser(() => apiKey({ owner: header.owner }))).pipe(
    Effect.filterOrFail(
      (found) => typeof found === "string",
      () => new TypeError('The "apiKey" function gave no string.')
    )
  )
  return { ...hidingHeaders(options), apiKey: Effect.map(key, Redacted.make) }
}

export const deepseek = (name: string, options?: Options): ModelDefinition => Models.deepseek(name, toCore(options))
export const anthropic = (name: string, options?: Options): ModelDefinition => Models.anthropic(name, toCore(options))
export const openai = (name: string, options?: Options): ModelDefinition => Models.openai(name, toCore(options))
export const google = (name: string, options?: Options): ModelDefinition => Models.google(name, toCore(options))
export const openrouter = (name: string, options?: Options): ModelDefinition => Models.openrouter(name, toCore(options))
export const ollama = (name: string, options?: Options): ModelDefinition => Models.ollama(name, toCore(options))

/** Any Chat Completions server, such as llama.cpp, vLLM or a gateway. */
export const openaiCompatible = (name: string, options: Options & { readonly baseUrl: string }): ModelDefinition =>
  Models.openaiCompatible(name, { ...toCore(options), baseUrl: options.baseUrl })

/** For a name that a person typed: `PROVIDER/NAME`. Throws a `ModelError` if it is none. */
export const fromName = (name: string, options?: Options): ModelDefinition => {
  const found = Effect.runSync(Effect.either(Models.fromName(name, toCore(options))))
  if (found._tag === "Left") throw found.left
  return found.right
}

/** A model from any AI SDK provider package. */
export const fromAiSdk = (
  model: { readonly specificationVersion: "v3" | "v4"; readonly provider: string; readonly modelId: string },
  options: CommonOptions & { readonly name?: string | undefined } = {}
): ModelDefinition => {
  checkKeys(options, [...commonKeys, "name"], "A model")
  // The full type is left out, so that it need not be the same copy of `@ai-sdk/provider` as the caller's.
  return Models.fromAiSdk(model as Parameters<typeof Models.fromAiSdk>[0], hidingHeaders(options))
}

export interface ScriptedRequest {
  readonly system: string
  readonly messages: ReadonlyArray<Message>
  readonly tools: ReadonlyArray<Tool["spec"]>
}

/** Text, or a tool call. */
export type ScriptedPart =
  string | { readonly tool: string; readonly input?: JsonObject | string; readonly id?: string }
export type ScriptedReply = ScriptedPart | ReadonlyArray<ScriptedPart>
export type Replier = (request: ScriptedRequest) => ScriptedReply | PromiseLike<ScriptedReply>

/** For tests. It plays its replies in order, and fails past the last. A single function answers every request. */
export const scripted = (
  script: ReadonlyArray<ScriptedReply | Replier> | Replier
): ModelDefinition & { readonly requests: ReadonlyArray<ScriptedRequest> } => {
  const asking = (reply: Replier) => (request: ScriptedRequest) =>
    Effect.mapError(
      callUser(() => reply(request)),
      (cause) =>
        new ModelError({ reason: "invalid-request", model: "scripted/model", message: describeError(cause), cause })
    )
  return ScriptedModel.make(
    typeof script === "function"
      ? asking(script)
      : script.map((step) => (typeof step === "function" ? asking(step) : step))
  )
}
