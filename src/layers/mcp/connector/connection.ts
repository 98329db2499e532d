import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { McpConnection, McpError } from "../../../services/McpConnector.js"
import { version } from "../../shared/files/version.js"
import { toMcpError } from "./errors.js"
import { modernParts } from "./modern.js"
import { Client, noTimeout } from "./sdk.js"
import { type Handlers, makeSend } from "./send.js"
import { untilLost, type Wire } from "./Wire.js"

export type Era = "legacy" | "modern"

const modernRevision = "2026-07-28"

/** Opens a connection of one era over a wire. If the server refuses that era, the wire is good for the other. */
export const openConnection = (
  wire: Wire,
  era: Era,
  handlers: Handlers
): Effect.Effect<McpConnection, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const client = new Client(
      { name: "bridle", version },
      {
        capabilities: { elicitation: { form: { applyDefaults: true } } },
        versionNegotiation: { mode: era === "modern" ? { pin: modernRevision } : "legacy" },
        // By default the SDK logs to the console, which may be a program's output.
        logger: {}
      }
    )
    client.fallbackNotificationHandler = async ({ method }) => handlers.onNotification(method)
    const send = yield* makeSend(client, wire, handlers)

    // The SDK would go on calling the handlers of a client that the server has refused.
    Object.assign(wire.channel, { onmessage: undefined, onclose: undefined, onerror: undefined })
    yield* untilLost(
      wire,
      Effect.tryPromise({ try: () => client.connect(wire.channel, { timeout: noTimeout }), catch: toMcpError })
    )

    const request: McpConnection["request"] = (method, params, onProgress, elicit) =>
      send(method, params, { onProgress, elicit })
    return {
      capabilities: client.getServerCapabilities() ?? {},
      instructions: client.getInstructions(),
      revision: client.getNegotiatedProtocolVersion(),
      lost: Deferred.await(wire.lost),
      ...(era === "modern" ? yield* modernParts(client, wire, send, handlers) : { request })
    }
  })
