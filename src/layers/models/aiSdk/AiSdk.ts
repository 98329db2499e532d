import {
  APICallError,
  type LanguageModelV3CallOptions,
  type LanguageModelV3FunctionTool,
  LoadAPIKeyError
} from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import { Attachments } from "../../../services/Attachments.js"
import type { JsonObject } from "../../../services/Message.js"
import { type ModelClient, ModelError, type ModelReply, type ModelRequest } from "../../../services/Models.js"
import { describeError } from "../../shared/text/describeError.js"
import { asObject } from "../../shared/text/json.js"
import { cacheKeyOf } from "../cacheKey.js"
import type { Target } from "../Endpoint.js"
import { failure, refused, stalled, unreachable } from "../failures.js"
import { revealed } from "../headers.js"
import { fittingImages } from "../images/fitting.js"
import { ImageLoader, imagesIn } from "../images/ImageLoader.js"
import { bindsThinking, isPing, refusesBinding, withThinkingDefaults } from "./claude.js"
import { toPrompt, toProviderOptions, wellFormed } from "./prompt.js"
import { AiSdkReply } from "./AiSdkReply.js"
import { type LanguageModel, openStream } from "./specification.js"

/** The SDK's own `isRetryable` is not used: it is set for an account with no credit. */
const toModelError = (target: Target, error: unknown, streaming: boolean): ModelError => {
  if (LoadAPIKeyError.isInstance(error)) return failure(target, "authentication", error.message)
  if (APICallError.isInstance(error)) {
    const { statusCode: status, responseBody, responseHeaders: headers, message } = error
    return status === undefined || status === 200
      ? unreachable(target, error)
      : refused(target, { status, headers, body: responseBody || message })
  }
  if (!(error instanceof Error)) return refused(target, { body: JSON.stringify(error) ?? "" })
  return streaming || error.cause !== undefined
    ? unreachable(target, error)
    : failure(target, "invalid-request", describeError(error))
}

/** How long pings alone keep a request alive, while Claude thinks without showing it. */
const longestSilentThinkingMs = 60 * 60_000

const streamReply = (
  model: LanguageModel,
  target: Target,
  call: LanguageModelV3CallOptions,
  reply: AiSdkReply
): Effect.Effect<ModelReply, ModelError> =>
  Effect.async((resume) => {
    const abort = new AbortController()
    const stop = (): void => {
      clearTimeout(timer)
      abort.abort()
    }
    const settle = (outcome: ModelReply | ModelError): void => {
      stop()
      resume(outcome instanceof ModelError ? Effect.fail(outcome) : Effect.succeed(outcome))
    }
    const timer = setTimeout(() => settle(stalled(target)), target.stallMs)

    let streaming = false
    const read = async (): Promise<ModelReply | ModelError> => {
      const stream = await openStream(model, { ...call, abortSignal: abort.signal })
      streaming = true
      let mayBeThinking = bindsThinking(model)
      let lastData = performance.now()
      for await (const part of stream) {
        if (abort.signal.aborted) break
        if (part.type === "error") return toModelError(target, part.error, streaming)
        if (part.type !== "raw" && part.type !== "ping") {
          timer.refresh()
          lastData = performance.now()
          if (part.type.startsWith("reasoning")) mayBeThinking = true
          else if (/^(text|tool)/.test(part.type)) mayBeThinking = false
        } else if (mayBeThinking && isPing(part) && performance.now() - lastData < longestSilentThinkingMs) {
          timer.refresh()
        }
        reply.add(part)
        if (reply.tally.excess !== undefined) return reply.tally.excess
      }
      return reply.result()
    }
    read().then(settle, (error: unknown) => settle(toModelError(target, error, streaming)))
    return Effect.sync(stop)
  })

const toTools = ({ provider }: LanguageModel, tools: ModelRequest["tools"]): Array<LanguageModelV3FunctionTool> =>
  tools.map(({ name, description, parameters }) => ({
    type: "function",
    name,
    description: description.toWellFormed(),
    inputSchema: wellFormed(parameters),
    // OpenAI's strict mode, its default, would make every optional parameter required.
    ...(provider.endsWith(".responses") && { strict: false })
  }))

const withCacheKey = (byProvider: JsonObject, { provider }: LanguageModel, conversationId?: string): JsonObject => {
  if (conversationId === undefined || !/^(openai|azure)\.responses$/.test(provider)) return byProvider
  // Azure's package reads `openai` only if it has no options under its own name.
  const name = provider.startsWith("azure") && "azure" in byProvider ? "azure" : "openai"
  return { ...byProvider, [name]: { promptCacheKey: cacheKeyOf(conversationId), ...asObject(byProvider[name]) } }
}

export const connect = (model: LanguageModel, target: Target): Effect.Effect<ModelClient, ModelError, Attachments> =>
  Effect.gen(function* () {
    const version: string = model.specificationVersion
    if (version !== "v3" && version !== "v4") {
      const message = `${target.name} follows version ${version} of the AI SDK's model interface, and Bridle needs v3 or v4. Use a release of its provider package that depends on @ai-sdk/provider 3 or 4.`
      return yield* new ModelError({ reason: "invalid-request", model: target.name, message })
    }
    const loader = new ImageLoader(yield* Attachments)
    const takesImages = target.images ?? true
    const plain = target.providerOptions
    let byProvider = bindsThinking(model) ? withThinkingDefaults(plain) : plain

    const generate: ModelClient["generate"] = (request, onDelta, options) =>
      Effect.flatMap(loader.load(takesImages ? imagesIn(request.messages) : []), (images) => {
        const used = byProvider
        const call: LanguageModelV3CallOptions = {
          prompt: toPrompt(request, { model: target.name, takesImages, images }),
          providerOptions: toProviderOptions(withCacheKey(used, model, options?.conversationId)),
          headers: revealed(target.headers),
          // Pings, and the tokens that a reply starts with, come no other way.
          includeRawChunks: model.provider.includes("anthropic"),
          ...(request.tools.length > 0 && { tools: toTools(model, request.tools) }),
          ...(request.maxOutputTokens !== undefined && { maxOutputTokens: request.maxOutputTokens })
        }
        const reply = new AiSdkReply(target, onDelta, options?.onWarning)
        options?.onSent?.(reply.tally)
        return Effect.catchAll(streamReply(model, target, call, reply), (error) => {
          if (used === plain || !refusesBinding(error)) return error
          byProvider = plain
          return generate(request, onDelta, options)
        })
      })

    return {
      info: Effect.succeed({ contextWindow: target.contextWindow, images: takesImages }),
      generate: fittingImages(generate, target, loader, () => takesImages),
      cost: target.cost
    }
  })
