import * as Effect from "effect/Effect"
import { requireAdmin } from "../../../services/ActingUser.js"
import type { Command } from "../../../services/Command.js"
import type { McpError } from "../../../services/McpConnector.js"
import { type McpServer, type McpStatus, McpSupervisor, toServerName } from "../../../services/McpSupervisor.js"
import { Session } from "../../../services/Session.js"

declare module "../../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Has each plugin read its servers' config again. Those that were added, changed or removed take effect. */
    "mcp/reread": { readonly input: Record<string, never>; readonly output: never }
  }
}

const startupPatience = "5 seconds"

const describeState = ({ state, tools }: McpStatus): string => {
  switch (state._tag) {
    case "Connecting":
      return "connecting"
    case "Connected":
      return `connected, ${tools} ${tools === 1 ? "tool" : "tools"}`
    case "Reconnecting":
      return `reconnecting (attempt ${state.attempt}). ${state.error}`
    case "Failed":
      return `failed. ${state.error}`
    case "Closed":
      return "closed"
  }
}

const report = (servers: ReadonlyArray<McpServer>): string =>
  servers
    .map(({ name, status }) => `${name} (${status.transport}): ${describeState(status).replaceAll("\n", "\n  ")}`)
    .join("\n")

const forAll = <A>(
  servers: ReadonlyArray<McpServer>,
  work: (server: McpServer) => Effect.Effect<A>
): Effect.Effect<void> => Effect.forEach(servers, work, { concurrency: "unbounded", discard: true })

/**
 * Unless forced, gives a warning and does nothing while calls are running. A server that rereading the config has just
 * started is not restarted.
 */
const reconnect = (name: string, force: boolean): Effect.Effect<string | undefined, McpError, Session> =>
  Effect.gen(function* () {
    const session = yield* Session
    const before = yield* McpSupervisor.visibleTo(session)
    const named = before.find((server) => server.name === toServerName(name))
    const running = named?.calls?.count ?? 0
    if (running > 0 && !force) {
      const calls = running === 1 ? "a call" : `${running} calls`
      return `Nothing was done: MCP server ${name} has ${calls} running, which reconnecting would cut. To do it anyway: /mcp reconnect ${name} --force`
    }
    if (named !== undefined) return void (yield* named.reconnect)
    yield* session.emit("mcp/reread", {})
    const servers = name ? [yield* McpSupervisor.find(name)] : yield* McpSupervisor.visibleTo(session)
    const isDown = (server: McpServer): boolean => before.includes(server) && server.status.state._tag !== "Connected"
    return void (yield* forAll(servers.filter(isDown), (server) => server.restart ?? server.reconnect))
  })

/** `refresh` brings the session's tools up to date. */
export const mcpCommand = (refresh: Effect.Effect<void>): Command<Session> => ({
  name: "mcp",
  description: "Show the MCP servers, or read their config again and reconnect.",
  hint: "[reconnect [server] [--force]]",
  handler: (line) =>
    Effect.gen(function* () {
      yield* requireAdmin("see or reconnect MCP servers")
      const [action, ...rest] = line.trim().split(/\s+/)
      if (action !== "" && action !== "reconnect")
        return yield* Effect.fail("Use: /mcp, or /mcp reconnect [server] [--force]")
      const name = rest.filter((word) => word !== "--force").join(" ")
      const warning = action === "reconnect" ? yield* reconnect(name, rest.includes("--force")) : undefined
      if (warning !== undefined) return yield* Effect.fail(warning)
      const all = yield* McpSupervisor.visibleTo(yield* Session)
      const servers = name ? all.filter((server) => server.name === toServerName(name)) : all
      const settled = forAll(servers, (server) => server.settled)
      yield* action === "reconnect" ? settled : Effect.timeoutOption(settled, startupPatience)
      yield* refresh
      return (
        report(servers) ||
        (name ? `MCP server ${name} is no longer in the config.` : "This session has no MCP servers.")
      )
    })
})
