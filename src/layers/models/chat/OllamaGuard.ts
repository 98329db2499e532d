import * as Effect from "effect/Effect"
import type { JsonObject, Message, Usage } from "../../../services/Message.js"
import type { ModelError, ModelRequest } from "../../../services/Models.js"
import { asList, asObject, parseJson } from "../../shared/text/json.js"
import type { Endpoint } from "../Endpoint.js"
import { failure, refused } from "../failures.js"
import { stringOr } from "../json.js"
import type { Body } from "./Encoder.js"
import type { Probes } from "./probes.js"
import type { Transport } from "../wire/Transport.js"

/**
 * Ollama's Chat Completions route drops what does not fit and answers as if nothing had happened. Its native route can
 * be told to refuse instead, so a prompt that might not fit is first tried there, for one token.
 */
export interface OllamaGuard {
  readonly before: (request: ModelRequest, body: Body) => Effect.Effect<void, ModelError>
  readonly after: (request: ModelRequest, body: Body, usage: Usage) => Effect.Effect<void, ModelError>
}

/** Room for what a chat template adds. */
const templateTokens = 1024
const usualBytesPerToken = 4

const toNativeMessage = ({ content, reasoning, tool_calls, ...rest }: JsonObject): JsonObject => {
  const parts = typeof content === "string" ? [{ text: content }] : asList(content).map(asObject)
  return {
    ...rest,
    content: parts.map(({ text }) => stringOr(text)).join("\n"),
    images: parts.flatMap((part: JsonObject) => stringOr(asObject(part["image_url"])["url"]).split(",").slice(1)),
    thinking: reasoning,
    tool_calls: asList(tool_calls).map((call) => {
      const { name, arguments: input } = asObject(asObject(call)["function"])
      return { id: asObject(call)["id"], function: { name, arguments: parseJson(stringOr(input)) } }
    })
  }
}

const toTrial = (body: Body): string => {
  const { model, tools, messages } = asObject(parseJson(Buffer.concat(body).toString()))
  const native = asList(messages).map(asObject).map(toNativeMessage)
  const strict = { stream: false, truncate: false, shift: false, options: { num_predict: 1 } }
  return JSON.stringify({ model, tools, messages: native, ...strict })
}

export const make = (endpoint: Endpoint, transport: Transport, probes: Probes): OllamaGuard => {
  const target: Endpoint = { ...endpoint, provider: "ollama" }
  const counted = new WeakMap<ReadonlyArray<Message>, { head: Buffer; bytes: number; tokens: number }>()

  const overflow = (window: number | undefined): ModelError => {
    const size = window === undefined ? "" : ` of ${window} tokens`
    return failure(target, "context-overflow", `Ollama would cut it to fit its window${size}`)
  }

  /** An upper bound on the prompt's tokens: Ollama's last count, plus one token for each byte added since. */
  const mostTokens = ({ messages }: ModelRequest, [head, history]: Body): number => {
    const last = counted.get(messages)
    const known = last?.head.equals(head) ? last.tokens - last.bytes : head.length
    return known + history.length + templateTokens
  }

  const before = Effect.fnUntraced(function* (request: ModelRequest, body: Body) {
    // Asked each time, because Ollama may have been restarted with another window.
    const loaded = yield* probes.ollamaWindow
    if (loaded !== undefined && mostTokens(request, body) < loaded) return
    const trial = yield* transport.ask(`${probes.root}/api/chat`, toTrial(body))
    if (trial.status === 200) return
    const window = loaded ?? (yield* probes.ollamaWindow) ?? endpoint.contextWindow
    const error = refused(target, trial)
    if (error.reason === "context-overflow") return yield* overflow(window)
    // A gateway may not forward Ollama's native route. Then fall back on an estimate.
    if (trial.status !== 404 || error.reason === "unknown-model") return yield* error
    if (window !== undefined && (body[0].length + body[1].length) / usualBytesPerToken > window) {
      return yield* overflow(window)
    }
  })

  const after = Effect.fnUntraced(function* ({ messages }: ModelRequest, [head, history]: Body, usage: Usage) {
    // A reply that outgrows the window pushes the prompt's start out of it.
    const window = (yield* probes.ollamaWindow) ?? endpoint.contextWindow
    if (window !== undefined && usage.inputTokens + usage.outputTokens > window) return yield* overflow(window)
    if (usage.inputTokens > 0) counted.set(messages, { head, bytes: history.length, tokens: usage.inputTokens })
  })

  return { before, after }
}
