import * as Record from "effect/Record"
import type { JsonObject } from "../../../services/Message.js"
import type { GenerateOptions, ModelError } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { takesNoImages } from "../failures.js"
import { isAt, type Provider } from "../providers.js"
import type { ReasoningField } from "./ChatReply.js"

const refusesField =
  /unsupported|not supported|unknown|unrecognized|unexpected|not permitted|not allowed|extra_forbidden/i

/** How one server differs from others: guessed from its address and the model's name, and corrected by its refusals. */
export class ChatDialect {
  readonly model: string
  /** Where the server wants reasoning back. If unknown, it goes back in the field that this model sent it in. */
  readonly reasoningField: ReasoningField | undefined
  readonly signsCalls: boolean
  /** Claude behind a gateway caches only when it is asked to. */
  readonly marksCache: boolean
  /** OpenRouter says what each reply cost. */
  readonly reportsCost: boolean
  maxTokensField: "max_tokens" | "max_completion_tokens"
  sendsCacheKey: boolean
  readonly #sent = new Set<string>()
  readonly #refused = new Set<string>()

  constructor(
    { name, id, provider, baseUrl, providerOptions, hasOwnPrice }: Endpoint,
    public images: boolean
  ) {
    const is = (other: Provider): boolean => provider === other || isAt(other, baseUrl)
    const isOpenAiReasoner = provider === "openai-compatible" && /^(o\d|gpt-[5-9])/.test(id)
    this.model = name
    this.reasoningField = provider === "ollama" ? "reasoning" : is("deepseek") ? "reasoning_content" : undefined
    this.signsCalls = is("google")
    this.marksCache = provider !== "ollama" && /^~?anthropic\//.test(id)
    this.reportsCost = is("openrouter") && !hasOwnPrice
    this.maxTokensField = isOpenAiReasoner ? "max_completion_tokens" : "max_tokens"
    this.sendsCacheKey = isOpenAiReasoner && !("prompt_cache_key" in providerOptions)
  }

  /** Of fields that are not part of the protocol, those that this server has not refused. */
  accepted(fields: JsonObject): JsonObject {
    for (const name in fields) this.#sent.add(name)
    return this.#refused.size === 0 ? fields : Record.filter(fields, (_, name) => !this.#refused.has(name))
  }

  /** Adjusts the dialect to a refusal, and returns whether anything changed. Each setting changes at most once. */
  learn(error: ModelError, onWarning: GenerateOptions["onWarning"]): boolean {
    if (error.reason !== "invalid-request") return false
    const words = new Set(error.message.split(/\W+/))
    const named = (name: string): boolean => words.has(name) && refusesField.test(error.message)
    const field = [...this.#sent].find((name) => !this.#refused.has(name) && named(name))

    if (this.images && takesNoImages(error)) this.images = false
    else if (this.maxTokensField === "max_tokens" && named("max_tokens") && named("max_completion_tokens")) {
      this.maxTokensField = "max_completion_tokens"
    } else if (this.sendsCacheKey && named("prompt_cache_key")) this.sendsCacheKey = false
    else if (field !== undefined) {
      this.#refused.add(field)
      onWarning?.(`${this.model} refuses the field "${field}", so it is left out from now on.`)
    } else return false
    return true
  }
}
