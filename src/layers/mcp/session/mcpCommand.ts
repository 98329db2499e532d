import * as Effect from "effect/Effect"
import type { Command } from "../../../services/Command.js"
import { type McpServer, type McpStatus, McpSupervisor } from "../../../services/McpSupervisor.js"
import { Session } from "../../../services/Session.js"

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

/** `refresh` brings the session's tools up to date. */
export const mcpCommand = (refresh: Effect.Effect<void>): Command<Session> => ({
  name: "mcp",
  description: "Show the MCP servers, or reconnect one.",
  hint: "[reconnect [server]]",
  handler: (line) =>
    Effect.gen(function* () {
      const [, action, name] = /^(\S*)\s*(.*)$/s.exec(line) ?? []
      if (action !== "" && action !== "reconnect") return yield* Effect.fail("Use: /mcp, or /mcp reconnect [server]")
      const servers = name ? [yield* McpSupervisor.find(name)] : yield* McpSupervisor.visibleTo(yield* Session)
      if (action === "reconnect") {
        const chosen = servers.filter(({ status }) => name || status.state._tag !== "Connected")
        yield* forAll(chosen, ({ reconnect }) => reconnect)
      } else {
        yield* Effect.timeoutOption(
          forAll(servers, ({ settled }) => settled),
          startupPatience
        )
      }
      yield* refresh
      return report(servers) || "This session has no MCP servers."
    })
})
