import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import {
  type HttpEndpoint,
  type McpConnection,
  McpConnector,
  type McpConnectorService,
  McpError,
  type McpTarget
} from "../../../services/McpConnector.js"
import { Settings } from "../../../services/Settings.js"
import { Shell } from "../../../services/Shell.js"
import { withBearer } from "../oauth/bearer.js"
import { usesClientCredentials } from "../oauth/clientCredentials.js"
import { authorize } from "../oauth/login.js"
import { type LoginStore, makeLoginStore } from "../oauth/LoginStore.js"
import type { Challenge } from "../oauth/tokens.js"
import { redactorFor } from "../secrets.js"
import { handshakeFirst, probeFirst } from "./eras.js"
import { httpTransport } from "./http.js"
import { scopedFetch } from "./network.js"
import type { Handlers } from "./send.js"
import { stdioTransport } from "./stdio.js"
import { openWire } from "./Wire.js"

const probeTimeout = "30 seconds"

const deaf: Handlers = { onNotification: () => {}, onElicitation: () => Effect.succeed({ action: "decline" }) }

const needsNoLogin = (): Effect.Effect<never, McpError> =>
  new McpError({ reason: "invalid", message: "It needs no login: its client credentials get its tokens." })

const make: Effect.Effect<McpConnectorService, never, Settings | Shell> = Effect.gen(function* () {
  const { home, limits } = yield* Settings
  const shell = yield* Shell
  const maxBytes = limits.mcpMessageBytes
  const logins = yield* makeLoginStore(home)

  const connectHttp = (
    target: McpTarget<HttpEndpoint>,
    handlers: Handlers,
    auth: { readonly logins: LoginStore; readonly onChallenge?: (challenge: Challenge) => void }
  ): Effect.Effect<McpConnection, McpError, Scope.Scope> =>
    Effect.gen(function* () {
      const fetch = yield* withBearer(yield* scopedFetch, { target, ...auth })
      return yield* probeFirst(
        openWire((onLost) => httpTransport(target.endpoint, { fetch, maxBytes, onLost })),
        handlers
      )
    })

  /** Connects with no login, to get the server's OAuth challenge. Some servers send it only after the handshake. */
  const challengeOf = (target: McpTarget<HttpEndpoint>): Effect.Effect<Challenge | undefined, McpError> =>
    Effect.gen(function* () {
      let found: Challenge | undefined
      const stranger = { logins: yield* makeLoginStore(undefined), onChallenge: (given: Challenge) => (found = given) }
      yield* connectHttp(target, deaf, stranger).pipe(
        Effect.flatMap((connection) => Effect.ignore(connection.request("tools/list", {}))),
        Effect.scoped,
        Effect.timeoutFail({
          duration: probeTimeout,
          onTimeout: () => new McpError({ reason: "timeout", message: `It did not answer in ${probeTimeout}.` })
        }),
        Effect.catchAll((error) => (found === undefined ? error : Effect.void))
      )
      return found
    })

  return {
    connect: ({ endpoint, ...options }) =>
      endpoint.transport === "stdio"
        ? handshakeFirst(
            openWire((onLost) => stdioTransport(endpoint, { shell, maxBytes, onLost, onOutput: options.onOutput })),
            options
          )
        : connectHttp({ name: options.name, endpoint }, options, { logins }),
    login: (target, visit) =>
      (usesClientCredentials(target.endpoint) ? needsNoLogin() : challengeOf(target)).pipe(
        Effect.flatMap((challenge) => authorize(target.endpoint, { challenge, logins, visit })),
        Effect.mapError(({ reason, message }) => new McpError({ reason, message: redactorFor(target)(message) }))
      ),
    logout: ({ endpoint }) => logins.remove(endpoint.url)
  }
})

export const layer: Layer.Layer<McpConnector, never, Settings | Shell> = Layer.effect(McpConnector, make)
