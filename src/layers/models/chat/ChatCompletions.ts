import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Attachments } from "../../../services/Attachments.js"
import type { ModelClient, ModelError } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { takesNoImages } from "../failures.js"
import * as Encoder from "./Encoder.js"
import * as OllamaGuard from "./OllamaGuard.js"
import * as Probes from "./probes.js"
import { Reply } from "./Reply.js"
import { streamReply } from "./stream.js"
import * as Transport from "./Transport.js"

export const connect = (endpoint: Endpoint): Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments> =>
  Effect.gen(function* () {
    const attachments = yield* Attachments
    const transport = yield* Transport.make(endpoint)
    const probes = Probes.make(endpoint, transport)
    const guard = OllamaGuard.make(endpoint, transport, probes)
    const path = `${endpoint.baseUrl.pathname.replace(/\/$/, "")}/chat/completions`

    // These three can be learnt from a reply.
    let isOllama = endpoint.provider === "ollama"
    let images = endpoint.images ?? (isOllama ? yield* probes.ollamaImages : undefined) ?? true
    let encode = Encoder.make(endpoint, attachments, images)

    const attempt: ModelClient["generate"] = (request, onDelta) =>
      Effect.flatMap(encode(request), (body) => {
        const reply = new Reply(endpoint, onDelta)
        const streamed = streamReply(endpoint, () => transport.send(path, body), reply)
        if (isOllama) {
          return guard.before(request, body).pipe(
            Effect.zipRight(streamed),
            Effect.tap(({ usage }) => guard.after(request, body, usage))
          )
        }
        return Effect.flatMap(streamed, (result) => {
          if (!reply.fromOllama) return Effect.succeed(result)
          isOllama = true
          return Effect.as(Effect.zip(guard.before(request, body), guard.after(request, body, result.usage)), result)
        })
      })

    const generate: ModelClient["generate"] = (request, onDelta) =>
      Effect.suspend(() => {
        const sendsImages = images
        return Effect.catchAll(attempt(request, onDelta), (error) => {
          if (!sendsImages || !takesNoImages(error)) return error
          images = false
          encode = Encoder.make(endpoint, attachments, images)
          return attempt(request, onDelta)
        })
      })

    const askWindow = Effect.suspend(() => (isOllama ? probes.ollamaWindow : probes.llamaWindow))
    let window = endpoint.contextWindow
    let asked = window !== undefined || endpoint.provider === "deepseek"
    const info = Effect.gen(function* () {
      // Ollama has an answer only once the model is loaded, and its window holds whatever the options say.
      if (!asked || isOllama) {
        const real = (yield* askWindow) ?? window
        window = real === undefined ? undefined : Math.min(real, endpoint.contextWindow ?? real)
        asked = true
      }
      return { contextWindow: window, images }
    })

    return { info, generate }
  })
