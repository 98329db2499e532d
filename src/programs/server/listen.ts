import * as http from "node:http"
import type * as HttpApp from "@effect/platform/HttpApp"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { describeError } from "../../layers/shared/describeError.js"
import { ConfigError } from "../../services/ConfigError.js"

export interface Address {
  readonly host: string
  /** 0 picks a free one. */
  readonly port: number
  /** The flag or option to blame if it cannot be used. */
  readonly field: string
}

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

const bind = (server: http.Server, { host, port, field }: Address): Effect.Effect<http.Server, ConfigError> =>
  Effect.async((resume) => {
    server.on("error", (error) =>
      resume(new ConfigError({ field, problem: `Cannot listen on ${host}, port ${port}: ${describeError(error)}` }))
    )
    server.listen({ host, port }, () => resume(Effect.succeed(server)))
  })

/** Serves until the scope closes, and gives the origin, such as `http://127.0.0.1:3080`. */
export const listen = <E, R>(
  app: HttpApp.Default<E, R>,
  address: Address
): Effect.Effect<string, ConfigError, Scope.Scope | Exclude<R, HttpServerRequest | Scope.Scope>> =>
  Effect.gen(function* () {
    const server = http.createServer({ ...timeouts, keepAliveTimeout }, yield* NodeHttpServer.makeHandler(app))
    const bound = (yield* Effect.acquireRelease(bind(server, address), stop)).address()
    const port = typeof bound === "object" && bound !== null ? bound.port : address.port
    return `http://${address.host.includes(":") ? `[${address.host}]` : address.host}:${port}`
  })
