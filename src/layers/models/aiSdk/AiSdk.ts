import {
  APICallError,
  type LanguageModelV3CallOptions,
  type LanguageModelV3FunctionTool,
  type LanguageModelV3Prompt,
  LoadAPIKeyError
} from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import { Attachments } from "../../../services/Attachments.js"
import type { AttachmentRef, JsonObject } from "../../../services/Message.js"
import { type ModelClient, ModelError, type ModelReply, type ModelRequest } from "../../../services/Models.js"
import { describeError } from "../../shared/text/describeError.js"
import { asObject } from "../../shared/text/json.js"
import { cacheKeyOf } from "../cacheKey.js"
import type { Target } from "../Endpoint.js"
import { failure, refused, stalled, unreachable } from "../failures.js"
import { revealed } from "../headers.js"
import { fittingImages } from "../images/fitting.js"
import { ImageLoader, imagesIn } from "../images/ImageLoader.js"
import { bindsThinking, progressOf, refusesBinding, withThinkingDefaults } from "./claude.js"
import { type Reader, toPrompt, toProviderOptions, wellFormed } from "./prompt.js"
import { AiSdkReply } from "./AiSdkReply.js"
import { type LanguageModel, openStream } from "./specification.js"

/** The SDK's own `isRetryable` is not used: it is set for an account with no credit. */
export const toModelError = (target: Target, error: unknown, streaming: boolean): ModelError => {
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
      const isProgress = progressOf(model)
      for await (const part of stream) {
        if (abort.signal.aborted) break
        if (part.type === "error") return toModelError(target, part.error, streaming)
        if (isProgress(part)) timer.refresh()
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

export const toCall = (
  model: LanguageModel,
  target: Target,
  { tools, maxOutputTokens }: ModelRequest,
  prompt: LanguageModelV3Prompt,
  byProvider: JsonObject
): LanguageModelV3CallOptions => ({
  prompt,
  providerOptions: toProviderOptions(byProvider),
  headers: revealed(target.headers),
  // Only raw chunks carry Anthropic's pings, and the token counts at the start of a reply.
  includeRawChunks: model.provider.includes("anthropic"),
  ...(tools.length > 0 && { tools: toTools(model, tools) }),
  ...(maxOutputTokens !== undefined && { maxOutputTokens })
})

export interface Exchange {
  readonly model: LanguageModel
  readonly request: ModelRequest
  /** The same object for as long as the options stay the same. */
  readonly byProvider: JsonObject
  readonly conversationId: string | undefined
  /** Loads these images, for writing the messages that hold them. */
  readonly readerFor: (images: ReadonlyArray<AttachmentRef>) => Effect.Effect<Reader>
  readonly reply: AiSdkReply
  readonly onSent: () => void
}

/** Sends one request, and reads the answer into its `reply`. */
export type Sender = (attempt: Exchange) => Effect.Effect<ModelReply, ModelError>

const throughSdk =
  (target: Target): Sender =>
  ({ model, request, byProvider, conversationId, readerFor, reply, onSent }) =>
    Effect.flatMap(readerFor(imagesIn(request.messages)), (reader) => {
      const options = withCacheKey(byProvider, model, conversationId)
      const call = toCall(model, target, request, toPrompt(request, reader), options)
      onSent()
      return streamReply(model, target, call, reply)
    })

export const connect = (
  model: LanguageModel,
  target: Target,
  send: Sender = throughSdk(target)
): Effect.Effect<ModelClient, ModelError, Attachments> =>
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

    const withoutImages = Effect.succeed<Reader>({ model: target.name, takesImages, images: new Map() })
    const readerFor: Exchange["readerFor"] = (wanted) =>
      takesImages && wanted.length > 0
        ? Effect.map(loader.load(wanted), (images) => ({ model: target.name, takesImages, images }))
        : withoutImages

    const generate: ModelClient["generate"] = (request, onDelta, options) =>
      Effect.suspend(() => {
        const used = byProvider
        const reply = new AiSdkReply(target, onDelta, options?.onWarning)
        const onSent = (): void => options?.onSent?.(reply.tally)
        const sent = send({
          model,
          request,
          byProvider,
          conversationId: options?.conversationId,
          readerFor,
          reply,
          onSent
        })
        return Effect.catchAll(sent, (error) => {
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
