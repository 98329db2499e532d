/**
 * Bridle adds a hash to an MCP tool's name that is long or has odd characters. Hooks and rules use the name without it.
 */
import * as Effect from "effect/Effect"
import { McpSupervisor } from "../../../services/McpSupervisor.js"
import type { SessionHandle } from "../../../services/Session.js"
import { toolNameOf } from "../../shared/text/mcpToolName.js"
import type { Occurrence, ToolUse } from "../protocol.js"

export const homeNameOf = (session: SessionHandle, name: string): Effect.Effect<string> =>
  !/^mcp__.*_[0-9a-f]{12}$/.test(name)
    ? Effect.succeed(name)
    : Effect.map(McpSupervisor.visibleTo(session), (servers) => {
        for (const server of servers) {
          const tool = server.catalog?.tools.find((each) => toolNameOf(server.name, each.name) === name)
          if (tool !== undefined) return `mcp__${server.name}__${tool.name}`.replace(/[^\w-]/g, "_")
        }
        return name
      })

export const withHomeNames = (session: SessionHandle, occurrence: Occurrence): Effect.Effect<Occurrence> => {
  const rename = <A extends { readonly call: ToolUse }>(one: A): Effect.Effect<A> =>
    Effect.map(homeNameOf(session, one.call.name), (name) => ({ ...one, call: { ...one.call, name } }))
  if ("call" in occurrence) return rename(occurrence)
  if (occurrence.kind !== "batch") return Effect.succeed(occurrence)
  return Effect.map(Effect.forEach(occurrence.calls, rename), (calls) => ({ ...occurrence, calls }))
}
