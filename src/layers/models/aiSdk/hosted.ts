import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { Agent, ProxyAgent, fetch as undiciFetch } from "undici"
import type { Attachments } from "../../../services/Attachments.js"
import type { ModelClient, ModelError } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { proxyFor } from "../proxy.js"
import { maxBodyLength } from "../Tally.js"
import * as AiSdk from "./AiSdk.js"

/** The SDK holds an event until it ends, and an error's body whole. Neither may grow without end. */
const bounded = (response: Response): Response => {
  let held = 0
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform: (piece, controller) => {
      const bytes = Buffer.from(piece.buffer, piece.byteOffset, piece.length)
      const endsEvent = response.ok && (bytes.includes("\n\n") || bytes.includes("\n\r\n"))
      held = endsEvent ? 0 : held + bytes.length
      if (held > maxBodyLength) throw new Error(`one piece of the answer is over ${maxBodyLength} bytes`)
      controller.enqueue(piece)
    }
  })
  return response.body === null ? response : new Response(response.body.pipeThrough(limit), response)
}

const makeFetch = Effect.fnUntraced(function* (endpoint: Endpoint) {
  const proxy = yield* proxyFor(endpoint)
  // The stall timeout takes the place of undici's own.
  const patient = { headersTimeout: 0, bodyTimeout: 0 }
  const dispatcher = yield* Effect.acquireRelease(
    Effect.sync(() =>
      proxy ? new ProxyAgent({ ...patient, uri: proxy.href, proxyTunnel: false }) : new Agent(patient)
    ),
    (agent) => Effect.promise(() => agent.destroy())
  )
  // Node's `fetch` is undici's, but each declares its own copy of the types.
  const send = undiciFetch as (input: unknown, init: unknown) => Promise<Response>
  // Following a redirect would hand the key to another server.
  return async (input: unknown, init?: RequestInit): Promise<Response> => {
    const headers = new Headers(init?.headers)
    if (endpoint.key === undefined) {
      // The SDK sends its header even with no key to put in it.
      for (const name of ["authorization", "x-api-key"]) if (!endpoint.headers.values.has(name)) headers.delete(name)
    }
    return bounded(await send(input, { ...init, headers: [...headers], dispatcher, redirect: "manual" }))
  }
})

/** Anthropic or OpenAI. The address and the key are always given, so the SDK reads neither from the environment. */
export const connect = (endpoint: Endpoint): Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments> =>
  Effect.gen(function* () {
    const { id, key, baseUrl, providerOptions } = endpoint
    const apiKey = key === undefined ? "" : Redacted.value(key.value)
    const settings = { apiKey, baseURL: baseUrl.origin + baseUrl.pathname, fetch: yield* makeFetch(endpoint) }

    if (endpoint.provider === "anthropic") {
      const { createAnthropic } = yield* Effect.promise(() => import("@ai-sdk/anthropic"))
      const target = { ...endpoint, providerOptions: { anthropic: providerOptions } }
      return yield* AiSdk.connect(createAnthropic(settings)(id), target)
    }
    const { createOpenAI } = yield* Effect.promise(() => import("@ai-sdk/openai"))
    // With `store` off, reasoning comes back encrypted and is kept in the session's log.
    const target = { ...endpoint, providerOptions: { openai: { store: false, ...providerOptions } } }
    return yield* AiSdk.connect(createOpenAI(settings).responses(id), target)
  })
