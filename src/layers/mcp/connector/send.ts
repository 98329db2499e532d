import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { type ConnectOptions, type Elicit, McpError } from "../../../services/McpConnector.js"
import type { JsonObject } from "../../../services/Message.js"
import { asObject } from "../../shared/text/json.js"
import { toMcpError } from "./errors.js"
import { answerForm, needsInput } from "./inputRounds.js"
import type { RequestId } from "./messages.js"
import { type Client, noTimeout, type StandardSchemaV1 } from "./sdk.js"
import { untilLost, type Wire } from "./Wire.js"

export type Handlers = Pick<ConnectOptions, "onNotification" | "onElicitation" | "probeHeadStart">

interface SendOptions {
  readonly onProgress: (() => void) | undefined
  readonly elicit?: Elicit | undefined
  readonly headers?: Record<string, string> | undefined
}

/** One JSON-RPC request and its answer. */
export type Send = (method: string, params: JsonObject, options: SendOptions) => Effect.Effect<JsonObject, McpError>

const anyObject: StandardSchemaV1<unknown, JsonObject> = {
  "~standard": { version: 1, vendor: "bridle", validate: (value) => ({ value: asObject(value) }) }
}

/** These requests serve all the sessions of a connection, so they carry no session's trace. */
const upkeep = ["tools/list", "prompts/list", "ping", "server/discover"]

/** The caller's span, as a W3C trace context in `_meta`. */
const withTrace = (params: JsonObject): Effect.Effect<JsonObject> =>
  Effect.map(Effect.option(Effect.currentParentSpan), (current) => {
    const span = Option.getOrUndefined(current)
    const traceparent = span && `00-${span.traceId}-${span.spanId}-${span.sampled ? "01" : "00"}`
    return traceparent !== undefined && /^00-[\da-f]{32}-[\da-f]{16}-/.test(traceparent)
      ? { ...params, _meta: { traceparent, ...asObject(params["_meta"]) } }
      : params
  })

const withdrawn = (signal: AbortSignal): Effect.Effect<{ action: "cancel" }> =>
  Effect.async((resume) => signal.addEventListener("abort", () => resume(Effect.succeed({ action: "cancel" }))))

/** Sends requests. A form that a legacy server sends within a reply goes to the caller who made that request. */
export const makeSend = (client: Client, wire: Wire, handlers: Handlers): Effect.Effect<Send, never, Scope.Scope> =>
  Effect.gen(function* () {
    const run = yield* FiberSet.makeRuntimePromise()
    const askers = new Map<string, Elicit>()
    client.setRequestHandler("elicitation/create", { params: anyObject }, (params, { mcpReq }) => {
      const elicit = askers.get(String(wire.channel.originOf?.(mcpReq.id))) ?? handlers.onElicitation
      return run(Effect.raceFirst(answerForm(params, elicit), withdrawn(mcpReq.signal)))
    })

    // The SDK does not tell a request's id, but it hands the request to the channel before `request` returns.
    let lastId: RequestId | undefined
    const post = wire.channel.send.bind(wire.channel)
    wire.channel.send = (message, options) => {
      if ("method" in message && "id" in message) lastId = message.id
      return post(message, options)
    }

    return (method, given, { onProgress, elicit, headers }) =>
      Effect.gen(function* () {
        if (yield* Deferred.isDone(wire.lost)) {
          return yield* new McpError({ reason: "unavailable", message: (yield* Deferred.await(wire.lost)).message })
        }
        const params = upkeep.includes(method) ? given : yield* withTrace(given)
        // Skip the SDK's check of these results. It checks a result whole, so one bad tool would fail the whole list.
        for (const resultType of ["complete", "input_required"]) client.acceptResultType(method, resultType)
        const options = {
          timeout: noTimeout,
          ...(headers && { headers }),
          ...(onProgress && { onprogress: () => onProgress() })
        }
        const exchange = (signal: AbortSignal): Promise<JsonObject> => {
          lastId = undefined
          const answer = client.request({ method, params }, anyObject, { ...options, signal })
          if (elicit === undefined || lastId === undefined) return answer
          const id = String(lastId)
          askers.set(id, elicit)
          return answer.finally(() => askers.delete(id))
        }
        const result = yield* untilLost(wire, Effect.tryPromise({ try: exchange, catch: toMcpError }))
        const { resultType: _type, ...complete } = result
        return needsInput(result) ? result : complete
      })
  })
