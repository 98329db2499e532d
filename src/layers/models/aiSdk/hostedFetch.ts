import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Agent, ProxyAgent, fetch as undiciFetch } from "undici"
import type { ModelError } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { withoutEmptyKey } from "../headers.js"
import { proxyFor } from "../proxy.js"
import { maxBodyLength } from "../Tally.js"

/** Caps a response, since the SDK buffers each unfinished event and the whole body of an error. */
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

type Fetch = (input: unknown, init?: RequestInit) => Promise<Response>

/** What an AI SDK package sends its requests with. */
export const makeFetch: (endpoint: Endpoint) => Effect.Effect<Fetch, ModelError, Scope.Scope> = Effect.fnUntraced(
  function* (endpoint) {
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
      const headers = withoutEmptyKey(new Headers(init?.headers), endpoint)
      const url = String(input) + endpoint.baseUrl.search
      return bounded(await send(url, { ...init, headers: [...headers], dispatcher, redirect: "manual" }))
    }
  }
)
