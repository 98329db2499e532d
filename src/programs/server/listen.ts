import * as http from "node:http"
import type * as HttpApp from "@effect/platform/HttpApp"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { type Address, bind } from "../../layers/shared/network/bind.js"
import type { ConfigError } from "../../services/ConfigError.js"

/** Node answers 408 past these. They bound the reading of a request, not the length of a response. */
const timeouts = { headersTimeout: 8_000, requestTimeout: 60_000, connectionsCheckingInterval: 1_000 }

/** Longer than a proxy's idle time, or the proxy could send a delivery down a connection just as it is closed. */
const keepAliveTimeout = 125_000

/** How long requests that are under way get to finish. An event stream never does. */
const drainMs = 1_000

const stop = (server: http.Server): Effect.Effect<void> =>
  Effect.async((resume) => {
    const cut = setTimeout(() => server.closeAllConnections(), drainMs)
    server.close(() => {
      clearTimeout(cut)
      resume(Effect.void)
    })
  })

/** Serves until the scope closes, and gives the origin, such as `http://127.0.0.1:3080`. */
export const listen = <E, R>(
  app: HttpApp.Default<E, R>,
  { field, ...address }: Address & { readonly field: string }
): Effect.Effect<string, ConfigError, Scope.Scope | Exclude<R, HttpServerRequest | Scope.Scope>> =>
  Effect.gen(function* () {
    const server = http.createServer({ ...timeouts, keepAliveTimeout }, yield* NodeHttpServer.makeHandler(app))
    const port = yield* Effect.acquireRelease(bind(server, address, field), () => stop(server))
    return `http://${address.host.includes(":") ? `[${address.host}]` : address.host}:${port}`
  })
