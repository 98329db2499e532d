import { createRequire } from "node:module"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { ElicitationAnswer } from "../../../services/ExtensionPoints.js"
import { type ConnectOptions, type McpConnection, McpError } from "../../../services/McpConnector.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { asObject, asString } from "../../shared/text/json.js"
import { Client, ElicitRequestSchema, ResultSchema, RpcError, type Transport } from "./sdk.js"

export type Handlers = Pick<ConnectOptions, "onNotification" | "onElicitation">

/** The SDK insists on a time limit, and takes a larger one than this for a millisecond. */
const noTimeout = 2 ** 31 - 1

const ownVersion = (): string =>
  asString(asObject(createRequire(import.meta.url)("bridle/package.json"))["version"]) ?? "0"

const toMcpError = (error: unknown): McpError => {
  if (error instanceof McpError) return error
  if (!(error instanceof RpcError)) {
    return new McpError({ reason: "invalid", message: oneLine(describeError(error), 1_000) })
  }
  return error.data instanceof McpError ? error.data : new McpError({ reason: "refused", message: error.message })
}

const withdrawn = (signal: AbortSignal): Effect.Effect<ElicitationAnswer> =>
  Effect.async((resume) => signal.addEventListener("abort", () => resume(Effect.succeed({ action: "cancel" }))))

/** Shakes hands over a transport, which reports its own death through `onLost`. */
export const openConnection = (
  handlers: Handlers,
  makeTransport: (onLost: (error: McpError) => void) => Effect.Effect<Transport, McpError, Scope.Scope>
): Effect.Effect<McpConnection, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const lost = yield* Deferred.make<McpError>()
    // A turn later, so that answers which came just before the end still reach their callers.
    const onLost = (error: McpError): void => void setImmediate(() => Deferred.unsafeDone(lost, Effect.succeed(error)))

    const client = new Client(
      { name: "bridle", version: ownVersion() },
      { capabilities: { elicitation: { form: { applyDefaults: true } } } }
    )
    const transport = yield* makeTransport(onLost)
    yield* Effect.addFinalizer(() =>
      Deferred.succeed(lost, new McpError({ reason: "lost", message: "The connection was closed." })).pipe(
        Effect.zipRight(Effect.promise(() => client.close()))
      )
    )

    const run = yield* FiberSet.makeRuntimePromise()
    client.fallbackNotificationHandler = async ({ method }) => handlers.onNotification(method)
    client.setRequestHandler(ElicitRequestSchema, async ({ params }, { signal }) => {
      if (params.mode === "url") return { action: "decline" }
      const { action, content = {} } = await run(Effect.raceFirst(handlers.onElicitation(params), withdrawn(signal)))
      return action === "accept" ? { action, content: { ...content } } : { action }
    })

    const untilLost = <A>(work: Effect.Effect<A, McpError>): Effect.Effect<A, McpError> =>
      Effect.raceFirst(
        work,
        Effect.flatMap(Deferred.await(lost), ({ message }) => new McpError({ reason: "lost", message }))
      )

    const request: McpConnection["request"] = (method, params, onProgress) =>
      Effect.gen(function* () {
        if (yield* Deferred.isDone(lost)) {
          return yield* new McpError({ reason: "unavailable", message: (yield* Deferred.await(lost)).message })
        }
        const options = { timeout: noTimeout, ...(onProgress && { onprogress: () => onProgress() }) }
        return yield* untilLost(
          Effect.tryPromise({
            try: (signal) => client.request({ method, params }, ResultSchema, { ...options, signal }),
            catch: toMcpError
          })
        )
      })

    yield* untilLost(
      Effect.tryPromise({ try: () => client.connect(transport, { timeout: noTimeout }), catch: toMcpError })
    )
    return {
      capabilities: client.getServerCapabilities() ?? {},
      instructions: client.getInstructions(),
      request,
      lost: Deferred.await(lost)
    }
  })
