import { APICallError, type LanguageModelV3, type LanguageModelV3CallOptions, LoadAPIKeyError } from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import { Attachments } from "../../../services/Attachments.js"
import { type ModelClient, ModelError, type ModelReply } from "../../../services/Models.js"
import { describeError } from "../../shared/text/describeError.js"
import type { Target } from "../Endpoint.js"
import { failure, refused, stalled, unreachable } from "../failures.js"
import { imagesIn, loadImages } from "../images.js"
import { toPrompt, toProviderOptions, wellFormed } from "./prompt.js"
import { Reply } from "./Reply.js"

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

const streamReply = (
  model: LanguageModelV3,
  target: Target,
  call: LanguageModelV3CallOptions,
  reply: Reply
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
      const { stream } = await model.doStream({ ...call, abortSignal: abort.signal })
      streaming = true
      for await (const part of stream) {
        if (abort.signal.aborted) break
        if (part.type === "error") return toModelError(target, part.error, streaming)
        timer.refresh()
        reply.add(part)
      }
      return reply.result()
    }
    read().then(settle, (error: unknown) => settle(toModelError(target, error, streaming)))
    return Effect.sync(stop)
  })

export const connect = (model: LanguageModelV3, target: Target): Effect.Effect<ModelClient, ModelError, Attachments> =>
  Effect.gen(function* () {
    const version: string = model.specificationVersion
    if (version !== "v3") {
      const message = `${target.name} follows version ${version} of the AI SDK's model interface, and Bridle needs v3. Use the release of its provider package that depends on @ai-sdk/provider 3.`
      return yield* new ModelError({ reason: "invalid-request", model: target.name, message })
    }
    const attachments = yield* Attachments
    const takesImages = target.images ?? true

    const generate: ModelClient["generate"] = (request, onDelta) =>
      Effect.flatMap(loadImages(attachments, takesImages ? imagesIn(request.messages) : []), (images) => {
        const tools = request.tools.map(({ name, description, parameters }) => ({
          type: "function" as const,
          name,
          description: description.toWellFormed(),
          inputSchema: wellFormed(parameters),
          // OpenAI's strict mode, its default, would make every optional parameter required.
          ...(model.provider.endsWith(".responses") && { strict: false })
        }))
        const call: LanguageModelV3CallOptions = {
          prompt: toPrompt(request, { model: target.name, takesImages, images }),
          providerOptions: toProviderOptions(target.providerOptions),
          ...(tools.length > 0 && { tools }),
          ...(request.maxOutputTokens !== undefined && { maxOutputTokens: request.maxOutputTokens })
        }
        return streamReply(model, target, call, new Reply(target, onDelta))
      })

    return { info: Effect.succeed({ contextWindow: target.contextWindow, images: takesImages }), generate }
  })
