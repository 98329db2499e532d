import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { McpConnection, McpError } from "../../../services/McpConnector.js"
import type { JsonObject } from "../../../services/Message.js"
import { headerMismatch, isRefusal } from "./errors.js"
import { needsInput, supplyInput } from "./inputRounds.js"
import { mirroredBy, ParamHeaders } from "./paramHeaders.js"
import { ResourceCache } from "./ResourceCache.js"
import type { Client } from "./sdk.js"
import type { Handlers, Send } from "./send.js"
import { subscribeToLists } from "./subscription.js"
import { untilLost, type Wire } from "./Wire.js"

const toolsChanged = "notifications/tools/list_changed"

/** What a modern connection adds to plain requests. */
export const modernParts = (
  client: Client,
  wire: Wire,
  send: Send,
  handlers: Handlers
): Effect.Effect<Pick<McpConnection, "request" | "faultOfTool" | "announcesChanges">, never, Scope.Scope> =>
  Effect.gen(function* () {
    const paramHeaders = wire.channel.hasPerRequestStream ? new ParamHeaders() : undefined
    const cache = new ResourceCache()
    const announcesChanges = yield* subscribeToLists(client, () => handlers.onNotification(toolsChanged))

    const request: McpConnection["request"] = (method, params, onProgress, elicit = handlers.onElicitation) =>
      Effect.gen(function* () {
        const { found, keep } = cache.lookUp(method, params, yield* Clock.currentTimeMillis)
        if (found !== undefined) return found
        const headers = method === "tools/call" ? paramHeaders?.forCall(params) : undefined
        const round = (fields: JsonObject): Effect.Effect<JsonObject, McpError> =>
          send(method, { ...params, ...fields }, { onProgress, headers })
        const first = yield* round({})
        // A result that depends on one person's input is not cached.
        if (needsInput(first)) return yield* untilLost(wire, supplyInput(first, round, elicit))
        if (method === "tools/list") paramHeaders?.learn(first)
        keep?.(first)
        return first
      }).pipe(
        // A header mismatch means that the tool's `x-mcp-header` marks have changed, so the tools are listed again.
        Effect.tapError((error) =>
          Effect.sync(
            () => method === "tools/call" && isRefusal(error, headerMismatch) && handlers.onNotification(toolsChanged)
          )
        ),
        // A call may have changed any resource.
        Effect.ensuring(Effect.sync(() => method === "tools/call" && cache.clear()))
      )

    return {
      request: (method, ...rest) =>
        method === "ping" ? Effect.as(request("server/discover", {}), {}) : request(method, ...rest),
      faultOfTool: (schema) => paramHeaders && Option.getOrUndefined(Either.getLeft(mirroredBy(schema))),
      announcesChanges
    }
  })
