import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ElicitationAnswer } from "../../services/ExtensionPoints.js"
import {
  type ConnectOptions,
  type Elicitation,
  type McpConnection,
  McpConnector,
  McpError
} from "../../services/McpConnector.js"
import type { JsonObject } from "../../services/Message.js"
import { awaited, type Eventual } from "../shared/effect/awaited.js"
import { asObject } from "../shared/text/json.js"

export interface Call {
  readonly progress: Effect.Effect<void>
  readonly elicit: (request: Elicitation) => Effect.Effect<ElicitationAnswer>
}

/** A string is a result with that text. An object is the protocol's result. */
export type Reply = string | JsonObject

export type Tool = (args: JsonObject, call: Call) => Reply | Effect.Effect<Reply, McpError>

/** A `Tool`, or a function that returns a promise. */
export type AnyTool = (args: JsonObject, call: Call) => Eventual<Reply, McpError>

export interface Server<Each extends AnyTool = Tool> {
  readonly tools?: Readonly<Record<string, Each>>
  /** Each resource's text, by its URI. */
  readonly resources?: Readonly<Record<string, string>>
  readonly instructions?: string
  /** It refuses connections. */
  readonly down?: boolean
  /** It answers nothing, not even the handshake. */
  readonly hangs?: boolean
}

export interface FakeMcpConnector {
  readonly layer: Layer.Layer<McpConnector>
  /** Every attempt to connect, with its time by the `Clock`. */
  readonly attempts: ReadonlyArray<{ readonly server: string; readonly at: number }>
  /** Every tool call that reached a server. */
  readonly calls: ReadonlyArray<{ readonly server: string; readonly tool: string; readonly args: JsonObject }>
  /** The server of each connection that is open now. */
  readonly connected: ReadonlyArray<string>
  /** Changes a server. New tools are announced, and `down` ends its connections. */
  update(this: void, server: string, change: Server<AnyTool>): Effect.Effect<void>
  /** Ends a server's connections, as a crash would. */
  readonly crash: (server: string) => Effect.Effect<void>
}

const refused = (message: string): McpError => new McpError({ reason: "refused", message })

const end = (lost: Deferred.Deferred<McpError>, message: string): Effect.Effect<boolean> =>
  Deferred.succeed(lost, new McpError({ reason: "lost", message }))

/** Servers in memory, by name. Their commands and addresses are ignored. */
export const make = (given: Readonly<Record<string, Server<AnyTool>>> = {}): FakeMcpConnector => {
  const servers = new Map(Object.entries(given))
  const attempts: Array<FakeMcpConnector["attempts"][number]> = []
  const calls: Array<FakeMcpConnector["calls"][number]> = []
  const open = new Map<ConnectOptions, Deferred.Deferred<McpError>>()

  const answer = (
    options: ConnectOptions,
    method: string,
    params: JsonObject,
    onProgress?: () => void
  ): Effect.Effect<JsonObject, McpError> =>
    Effect.gen(function* () {
      const { tools = {}, resources = {}, hangs } = servers.get(options.name) ?? {}
      const { name, uri } = params
      if (hangs) return yield* Effect.never
      if (method === "ping") return {}
      if (method === "tools/list") return { tools: Object.keys(tools).map((tool) => ({ name: tool })) }
      if (method === "resources/list")
        return { resources: Object.keys(resources).map((key) => ({ uri: key, name: key })) }
      if (method === "resources/templates/list") return { resourceTemplates: [] }
      if (method === "resources/read") {
        const text = resources[String(uri)]
        return text === undefined ? yield* refused("There is no such resource.") : { contents: [{ uri, text }] }
      }
      const tool = method === "tools/call" ? tools[String(name)] : undefined
      if (tool === undefined) return yield* refused("There is no such method or tool.")
      const args = asObject(params["arguments"])
      calls.push({ server: options.name, tool: String(name), args })
      const outcome = tool(args, { progress: Effect.sync(() => onProgress?.()), elicit: options.onElicitation })
      const reply = yield* awaited<Reply, McpError>(outcome)
      return typeof reply === "string" ? { content: [{ type: "text", text: reply }] } : reply
    })

  const connect = Effect.fnUntraced(function* (options: ConnectOptions) {
    attempts.push({ server: options.name, at: yield* Clock.currentTimeMillis })
    const server = servers.get(options.name)
    if (server === undefined || server.down)
      return yield* new McpError({ reason: "unavailable", message: "It is down." })
    const lost = yield* Deferred.make<McpError>()
    yield* Effect.acquireRelease(
      Effect.sync(() => open.set(options, lost)),
      () =>
        Effect.zipRight(
          Effect.sync(() => open.delete(options)),
          end(lost, "The connection was closed.")
        )
    )
    if (server.hangs) return yield* Effect.never
    return {
      capabilities: { tools: {}, ...(server.resources && { resources: {} }) },
      instructions: server.instructions,
      request: (method, params, onProgress) =>
        Effect.raceFirst(answer(options, method, params, onProgress), Effect.flip(Deferred.await(lost))),
      lost: Deferred.await(lost)
    } satisfies McpConnection
  })

  const connectionsTo = (server: string): Array<[ConnectOptions, Deferred.Deferred<McpError>]> =>
    [...open].filter(([{ name }]) => name === server)

  const crash = (server: string): Effect.Effect<void> =>
    Effect.suspend(() =>
      Effect.forEach(connectionsTo(server), ([, lost]) => end(lost, "It crashed."), { discard: true })
    )

  return {
    layer: Layer.succeed(McpConnector, {
      connect,
      login: () => refused("A fake server has no login."),
      logout: () => Effect.succeed(false)
    }),
    attempts,
    calls,
    get connected() {
      return [...open.keys()].map(({ name }) => name)
    },
    crash,
    update: (server, change) =>
      Effect.suspend(() => {
        servers.set(server, { ...servers.get(server), ...change })
        for (const [options] of change.tools ? connectionsTo(server) : [])
          options.onNotification("notifications/tools/list_changed")
        return change.down ? crash(server) : Effect.void
      })
  }
}
