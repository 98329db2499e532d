import * as http from "node:http"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { McpError } from "../../../services/McpConnector.js"
import { bind } from "../../shared/network/bind.js"

export interface Redirect {
  readonly url: string
  /** Goes out with the authorization request. A redirect without it is ignored. */
  readonly state: string
  /** The query that the browser came back with. */
  readonly response: Effect.Effect<URLSearchParams>
}

/** Listens on loopback for the browser to come back with an authorization code. */
export const awaitRedirect = (fixedPort: number | undefined): Effect.Effect<Redirect, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const state = crypto.randomUUID()
    const returned = yield* Deferred.make<URLSearchParams>()
    const server = http.createServer((request, response) => {
      const query = new URLSearchParams(request.url?.match(/^\/callback\?(.*)/)?.[1])
      const ours = query.get("state") === state
      response.writeHead(ours ? 200 : 400, { "content-type": "text/plain; charset=utf-8" })
      response.end(
        ours ? "You can close this page and go back to Bridle." : "Bridle is not waiting for this login.",
        () => {
          if (ours) Deferred.unsafeDone(returned, Effect.succeed(query))
        }
      )
    })
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
    const port = yield* Effect.mapError(
      bind(server, { host: "127.0.0.1", port: fixedPort ?? 0 }, "callbackPort"),
      ({ problem }) =>
        new McpError({ reason: "unavailable", message: `There is no port for the browser to return to. ${problem}` })
    )
    // A client that was registered by hand, for a fixed port, has `localhost` in its address by convention.
    const host = fixedPort ? "localhost" : "127.0.0.1"
    return { url: `http://${host}:${port}/callback`, state, response: Deferred.await(returned) }
  })
