import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Attachments } from "../../../services/Attachments.js"
import type { ModelClient, ModelError } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { fittingImages } from "../images/fitting.js"
import { ImageLoader } from "../images/ImageLoader.js"
import { providers } from "../providers.js"
import { ChatDialect } from "./ChatDialect.js"
import * as Encoder from "./Encoder.js"
import * as OllamaGuard from "./OllamaGuard.js"
import * as Probes from "./probes.js"
import { ChatReply } from "./ChatReply.js"
import { streamReply } from "../wire/stream.js"
import * as Transport from "../wire/Transport.js"

export const connect = (endpoint: Endpoint): Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments> =>
  Effect.gen(function* () {
    const loader = new ImageLoader(yield* Attachments)
    const transport = yield* Transport.make(endpoint)
    const probes = Probes.make(endpoint, transport)
    const guard = OllamaGuard.make(endpoint, transport, probes)
    const path = `${endpoint.baseUrl.pathname.replace(/\/$/, "")}/chat/completions`

    // These three start as guesses, and the server's replies may correct them.
    let isOllama = endpoint.provider === "ollama"
    const dialect = new ChatDialect(
      endpoint,
      endpoint.images ?? (isOllama ? yield* probes.ollamaImages : undefined) ?? true
    )
    let encode = Encoder.make(endpoint, dialect, loader)

    const attempt: ModelClient["generate"] = (request, onDelta, options) =>
      Effect.flatMap(encode(request, options), (body) => {
        const reply = new ChatReply(endpoint, dialect.reportsCost, onDelta, options?.onWarning)
        const send = (): ReturnType<typeof transport.send> => {
          options?.onSent?.(reply.tally)
          return transport.send(path, body)
        }
        const streamed = streamReply(endpoint, send, reply)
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

    const generate: ModelClient["generate"] = (request, onDelta, options) =>
      Effect.suspend(() => {
        const used = encode
        return Effect.catchAll(attempt(request, onDelta, options), (error) => {
          if (dialect.learn(error, options?.onWarning)) encode = Encoder.make(endpoint, dialect, loader)
          // Retry if the dialect changed since this request was sent, even if another session's request changed it.
          return encode === used || error.reason !== "invalid-request" ? error : generate(request, onDelta, options)
        })
      })

    const askWindow = Effect.suspend(() => (isOllama ? probes.ollamaWindow : probes.llamaWindow))
    let window = endpoint.contextWindow
    let asked = window !== undefined || providers[endpoint.provider].keyVariables !== undefined
    const describe = Effect.gen(function* () {
      // Ask Ollama every time: it knows the window only once the model is loaded, and no option can raise that window.
      if (!asked || isOllama) {
        const real = (yield* askWindow) ?? window
        window = real === undefined ? undefined : Math.min(real, endpoint.contextWindow ?? real)
        asked = true
      }
      return { contextWindow: window, images: dialect.images }
    })
    // Sessions that start together wait for the first one's question, and do not each open a connection for their own.
    const asking = yield* Effect.makeSemaphore(1)
    const info = Effect.suspend(() => (asked ? describe : asking.withPermits(1)(describe)))

    const showing = fittingImages(generate, endpoint, loader, () => dialect.images)
    return { info, generate: showing, cost: endpoint.cost }
  })
