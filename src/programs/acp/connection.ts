// The one module that loads the protocol's SDK.
import { Readable } from "node:stream"
import type * as Acp from "@agentclientprotocol/sdk"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { version } from "../../layers/shared/files/version.js"
import { describeCause, describeError } from "../../layers/shared/text/describeError.js"
import { ConfigError } from "../../services/ConfigError.js"
import { type AcpAgent, type EditorClient, EditorError, RequestRefused } from "./EditorClient.js"

const agentCapabilities: Acp.AgentCapabilities = {
  loadSession: true,
  sessionCapabilities: { list: {}, resume: {}, close: {} },
  promptCapabilities: { image: true, embeddedContext: true },
  mcpCapabilities: { http: true }
}

const codes = { invalid: -32602, "not-found": -32002, internal: -32603 } as const

const codeOf = (error: unknown): number =>
  codes[error instanceof RequestRefused ? error.reason : error instanceof ConfigError ? "invalid" : "internal"]

/** From now on, whatever else is printed to standard output, as by a plugin, goes to standard error. */
const takeStandardOutput: Effect.Effect<WritableStream<Uint8Array>, never, Scope.Scope> = Effect.gen(function* () {
  const write = process.stdout.write.bind(process.stdout)
  process.stdout.write = process.stderr.write.bind(process.stderr)
  const send = (chunk: Uint8Array | string): Promise<void> =>
    new Promise((resolve, reject) => write(chunk, (error) => (error ? reject(error) : resolve())))
  yield* Effect.addFinalizer(() => Effect.ignore(Effect.tryPromise(() => send(""))))
  return new WritableStream({ write: send })
})

const ask = <A>(send: (options: Acp.SendRequestOptions) => Promise<A>): Effect.Effect<A, EditorError> =>
  Effect.tryPromise({
    try: (cancellationSignal) => send({ cancellationSignal, stopWaitingOnCancel: true }),
    catch: (error) => new EditorError({ message: describeError(error) })
  })

/** Speaks the protocol on standard input and output, until the editor closes them. */
export const serve = (
  makeAgent: (editor: EditorClient) => Effect.Effect<AcpAgent, never, Scope.Scope>
): Effect.Effect<void, EditorError, Scope.Scope> =>
  Effect.gen(function* () {
    const output = yield* takeStandardOutput
    const sdk = yield* Effect.promise(() => import("@agentclientprotocol/sdk"))
    let capabilities: Acp.ClientCapabilities = {}
    const agent = yield* makeAgent({
      get capabilities() {
        return capabilities
      },
      update: (sessionId, update) =>
        Effect.ignore(Effect.tryPromise(() => connection.client.notify("session/update", { sessionId, update }))),
      requestPermission: (request) =>
        ask((options) => connection.client.request("session/request_permission", request, options)),
      elicit: (request) => ask((options) => connection.client.request("elicitation/create", request, options))
    })
    const fork = yield* FiberSet.makeRuntime()

    const handle =
      <Params, A>(method: (params: Params) => Effect.Effect<A, unknown>) =>
      ({ params, signal }: { readonly params: Params; readonly signal: AbortSignal }): Promise<A> =>
        new Promise((resolve, reject) => {
          const fiber = fork(Effect.exit(Effect.suspend(() => method(params))))
          const withdraw = (): void => fiber.unsafeInterruptAsFork(FiberId.none)
          signal.addEventListener("abort", withdraw)
          fiber.addObserver((outer) => {
            signal.removeEventListener("abort", withdraw)
            const exit = Exit.flatten(outer)
            if (Exit.isSuccess(exit)) return resolve(exit.value)
            if (Cause.isInterruptedOnly(exit.cause)) return reject(sdk.RequestError.requestCancelled())
            reject(new sdk.RequestError(codeOf(Cause.squash(exit.cause)), describeCause(exit.cause)))
          })
        })
    // The SDK has queued the answer by the next turn of the event loop.
    const announceSoon = (id: string): void => void setImmediate(() => fork(agent.announce(id)))

    const connection: Acp.AgentConnection = sdk
      .agent({ name: "bridle" })
      .onRequest("initialize", ({ params }) => {
        capabilities = params.clientCapabilities ?? {}
        const agentInfo = { name: "bridle", title: "Bridle", version }
        return { protocolVersion: sdk.PROTOCOL_VERSION, agentCapabilities, agentInfo, authMethods: [] }
      })
      .onRequest(
        "session/new",
        handle((params) => Effect.tap(agent.newSession(params), ({ sessionId }) => announceSoon(sessionId)))
      )
      .onRequest(
        "session/load",
        handle((params) => Effect.tap(agent.load(params), () => announceSoon(params.sessionId)))
      )
      .onRequest(
        "session/resume",
        handle((params) => Effect.tap(agent.resume(params), () => announceSoon(params.sessionId)))
      )
      .onRequest("session/list", handle(agent.list))
      .onRequest("session/close", handle(agent.close))
      .onRequest("session/prompt", handle(agent.prompt))
      .onRequest("session/set_config_option", handle(agent.setOption))
      .onRequest("session/set_mode", handle(agent.setMode))
      .onNotification("session/cancel", handle(agent.cancel))
      .connect(sdk.ndJsonStream(output, Readable.toWeb(process.stdin)))

    yield* Effect.promise(() => connection.closed)
    const { reason } = connection.signal
    if (reason instanceof sdk.MessageTooLargeError) return yield* new EditorError({ message: reason.message })
  })
