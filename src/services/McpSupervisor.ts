import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { ElicitationAnswer } from "./ExtensionPoints.js"
import { type Elicitation, McpError, type McpTarget } from "./McpConnector.js"
import type { JsonObject } from "./Message.js"
import { Session, type SessionHandle } from "./Session.js"

/** The name that a server gets when its config calls it `My Server` or `plugin:docs:search`. */
export const toServerName = (written: string): string => written.replace(/[^A-Za-z0-9_-]/gu, "_")

/** Plain JSON, with no secret in it. Times are epoch milliseconds. */
export type McpState =
  | { readonly _tag: "Connecting" }
  | { readonly _tag: "Connected"; readonly since: number }
  /** Waiting for, or making, retry number `attempt`. The last good catalog stays. */
  | { readonly _tag: "Reconnecting"; readonly attempt: number; readonly error: string }
  /** Given up until `reconnect`. With `inConfig` it was never tried, since its config cannot be used. */
  | {
      readonly _tag: "Failed"
      readonly error: string
      readonly needsLogin: boolean
      readonly inConfig?: boolean | undefined
    }
  | { readonly _tag: "Closed" }

export interface McpTool {
  /** The server's own name for it. */
  readonly name: string
  readonly description: string
  /** As the server gave it. */
  readonly inputSchema: JsonObject
  /** What the server says that a result's `structuredContent` fits. */
  readonly outputSchema?: JsonObject | undefined
  /** The server's own claim that the tool changes nothing. */
  readonly readOnly: boolean
}

export interface McpPrompt {
  readonly name: string
  readonly description: string
  readonly arguments: ReadonlyArray<{ readonly name: string; readonly required: boolean }>
}

/** What one discovery found. It is replaced whole, never changed. */
export interface McpCatalog {
  readonly tools: ReadonlyArray<McpTool>
  readonly prompts: ReadonlyArray<McpPrompt>
  /** Cut, with a note, if they are over `maxInstructionBytes`. */
  readonly instructions: string | undefined
  readonly hasResources: boolean
  /** Entries that were left out, and why. */
  readonly warnings: ReadonlyArray<string>
}

/** The protocol's result, as the server sent it. */
export interface McpToolResult {
  readonly content: ReadonlyArray<JsonObject>
  readonly structuredContent?: unknown
  readonly isError?: boolean | undefined
}

/** Who a request is made for. The server's questions go to `elicit`; without it they are declined. */
export interface McpCaller {
  readonly sessionId: string
  readonly elicit?: ((request: Elicitation) => Effect.Effect<ElicitationAnswer>) | undefined
  /** Runs when a form was declined since it may have been for this caller or for another session. */
  readonly onUnclearForm?: Effect.Effect<void> | undefined
}

/** Who shares a connection. With no field set, every session of the host does. */
export interface McpOwner {
  readonly preset?: string | undefined
  readonly workspace?: string | undefined
  readonly sessionId?: string | undefined
}

/** Plain JSON, for lists and interfaces. */
export interface McpStatus extends McpOwner {
  /** Unique in the host, which a name need not be. */
  readonly id: string
  readonly name: string
  readonly transport: "stdio" | "streamable-http"
  readonly state: McpState
  readonly tools: number
  /** Where it is configured: a file, a preset or the program. */
  readonly source?: string | undefined
  /** The revision of the protocol, while it is connected. */
  readonly revision?: string | undefined
}

/** Whether the model finds a server's tools by `tool_search`. With `auto`, if MCP tools pass a tenth of its window. */
export type ToolSearch = "auto" | "always" | "never"

/** How a server's tools are put before the model. */
export interface McpListing {
  readonly toolSearch?: ToolSearch | undefined
  /** Tools that are listed even when the others need `tool_search`, by the server's own names for them. */
  readonly pinnedTools?: ReadonlyArray<string> | undefined
  /** What the server is for, as `tool_search` tells the model. By default the start of its instructions. */
  readonly description?: string | undefined
}

/** A supervised server. Its plain properties always give the current value. */
export interface McpServer {
  readonly name: string
  readonly status: McpStatus
  /** Absent before the first discovery and after giving up. */
  readonly catalog: McpCatalog | undefined
  /** The status now, then after each change of state or catalog. It ends with `Closed`. */
  readonly changes: Stream.Stream<McpStatus>
  /** Waits for the first attempt to end, and briefly for a list that the server has said is changed. */
  readonly settled: Effect.Effect<void>
  /** Waits briefly for a reconnect. A request that may have arrived is never sent again. */
  readonly request: (method: string, params: JsonObject, caller?: McpCaller) => Effect.Effect<JsonObject, McpError>
  /** By the server's own name for the tool, with no approval and no pipeline. */
  readonly callTool: (tool: string, args: JsonObject, caller?: McpCaller) => Effect.Effect<McpToolResult, McpError>
  /**
   * Reads its config again, drops the connection, if any, and tries at once with a fresh budget. Gives the state after
   * that attempt. If the config has changed, this server is closed, and the state is that of its `successor`.
   */
  readonly reconnect: Effect.Effect<McpState>
  /** Like `reconnect`, but without reading the config again. */
  readonly restart?: Effect.Effect<McpState> | undefined
  readonly successor?: McpServer | undefined
  /** The requests in flight, which reconnecting would cut. */
  readonly calls?: { readonly count: number; readonly drained: Effect.Effect<void> } | undefined
  readonly listing?: McpListing | undefined
}

export interface McpPolicy {
  /** The waits between attempts. When it ends, the supervisor gives up. */
  readonly backoff: Schedule.Schedule<unknown, McpError>
  /** A connection that lasts this long starts the backoff afresh. */
  readonly stableAfter: Duration.DurationInput
  /** For the handshake and the first lists together. */
  readonly startupTimeout: Duration.DurationInput
  /** How long a request may go without an answer or progress. Time spent asking a person does not count. */
  readonly callTimeout: Duration.DurationInput
  /** How long a request may take in all. */
  readonly maxCallTime: Duration.DurationInput
  /** How long a request waits for a reconnect. */
  readonly reconnectWait: Duration.DurationInput
  /** The time between pings, and the time to answer one. */
  readonly healthCheckInterval: Duration.DurationInput
}

export interface SuperviseOptions extends McpTarget {
  readonly owner?: McpOwner | undefined
  readonly policy?: Partial<McpPolicy> | undefined
  /** Which of the server's tools the catalog has, by their own names. By default all. */
  readonly includeTools?: ReadonlyArray<string> | undefined
  readonly excludeTools?: ReadonlyArray<string> | undefined
  readonly maxInstructionBytes?: number | undefined
  readonly listing?: McpListing | undefined
  readonly source?: string | undefined
  /** What is wrong with its config. It is then failed from the start, and `endpoint` is never used. */
  readonly problem?: string | undefined
  /** Run first by `reconnect`. It may close this server, and then gives the one that takes its place, if any. */
  readonly reread?: Effect.Effect<McpServer | undefined> | undefined
}

export interface McpSupervisorService {
  /** Returns at once, and keeps the server connected until the scope closes. */
  readonly supervise: (options: SuperviseOptions) => Effect.Effect<McpServer, never, Scope.Scope>
  /** Every server of the host, oldest first. Find one by `status.id` to reconnect it. */
  readonly servers: Effect.Effect<ReadonlyArray<McpServer>>
  /** Every server's status now, then after each change. A slow reader skips to the latest. */
  readonly changes: Stream.Stream<ReadonlyArray<McpStatus>>
}

declare module "./ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Asks which MCP servers the session has. Each plugin answers with its own, and the nearest of a name wins. */
    "mcp/servers": { readonly input: Record<string, never>; readonly output: ReadonlyArray<McpServer> }
  }
}

/** Keeps MCP servers connected: start-up, discovery, health checks, backoff and deadlines. */
export class McpSupervisor extends Context.Tag("bridle/host/McpSupervisor")<McpSupervisor, McpSupervisorService>() {
  /** The servers that a session can see, in any state. */
  static readonly visibleTo = (session: SessionHandle): Effect.Effect<ReadonlyArray<McpServer>> =>
    Effect.map(session.emit("mcp/servers", {}), (answers) => {
      const byName = new Map<string, McpServer>()
      for (const server of answers.flat()) {
        const { state } = server.status
        // An entry with a broken config does not replace another server of the same name.
        if (!(state._tag === "Failed" && state.inConfig && byName.has(server.name))) byName.set(server.name, server)
      }
      return [...byName.values()]
    })

  /** The current session's server of that name. */
  static readonly find = (name: string): Effect.Effect<McpServer, McpError, Session> =>
    Effect.flatMap(Effect.flatMap(Session, McpSupervisor.visibleTo), (servers) => {
      const server = servers.find((candidate) => candidate.name === toServerName(name))
      if (server !== undefined) return Effect.succeed(server)
      const known = JSON.stringify(servers.map((other) => other.name).sort())
      const message = `This session has no MCP server named ${JSON.stringify(name)}. It has ${known}.`
      return new McpError({ reason: "unavailable", message })
    })

  /** Calls a tool of one of the current session's servers, with no approval and no pipeline. */
  static readonly callTool = (
    server: string,
    tool: string,
    args: JsonObject
  ): Effect.Effect<McpToolResult, McpError, Session> =>
    Effect.flatMap(McpSupervisor.find(server), (found) => found.callTool(tool, args))
}
