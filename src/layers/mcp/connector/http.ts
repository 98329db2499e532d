import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { HttpEndpoint } from "../../../services/McpConnector.js"
import { HttpWatch, type HttpWatchOptions } from "./HttpWatch.js"
import { StreamableHTTPClientTransport } from "./sdk.js"
import type { Channel } from "./Wire.js"

/** How long a server has to confirm that its session is over. */
const farewellGrace = "1 second"

/** Closing the scope ends the session on the server. */
export const httpTransport = (
  { url, headers }: HttpEndpoint,
  options: Omit<HttpWatchOptions, "receiver">
): Effect.Effect<Channel, never, Scope.Scope> =>
  Effect.gen(function* () {
    const watch = new HttpWatch({ ...options, receiver: { onmessage: (message) => transport.onmessage?.(message) } })
    const inner = new StreamableHTTPClientTransport(new URL(url), { fetch: watch.fetch, requestInit: { headers } })
    const transport: Channel = {
      start: () => inner.start(),
      hasPerRequestStream: true,
      send: (message, { headers: own, requestSignal } = {}) => {
        // In the modern era, closing a request's stream is what cancels it.
        if ("id" in message) requestSignal?.addEventListener("abort", () => watch.abandon(message.id))
        return inner.send(message, own && { headers: own })
      },
      originOf: (id) => watch.originOf(id),
      close: async () => transport.onclose?.(),
      setProtocolVersion: (version) => inner.setProtocolVersion(version)
    }
    inner.onmessage = (message) => transport.onmessage?.(message)
    yield* Effect.addFinalizer(() =>
      Effect.tryPromise(() => inner.terminateSession()).pipe(
        Effect.interruptible,
        Effect.timeout(farewellGrace),
        Effect.ignore,
        Effect.zipRight(Effect.promise(() => inner.close())),
        Effect.map(() => watch.abandonAll())
      )
    )
    return transport
  })
