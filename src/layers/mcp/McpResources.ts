// A module of its own, since the catalog of built-in rows imports each plugin only when a preset names it.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Plugin from "../../services/Plugin.js"
import { type HostingNeeds, hostServers } from "./hosting/hostServers.js"

/**
 * Offers the resources, and all else, of the servers that any plugin gives for `mcp/servers`. Every other MCP plugin
 * does that too, so a preset needs this row only if all its servers come from a plugin of its own.
 */
export const plugin: Plugin.Plugin<never, HostingNeeds> = Plugin.make({
  name: "mcp-resources",
  standing: Layer.scopedDiscard(hostServers({ inSession: Effect.succeed({ definitions: [] }), atStart: [] }))
})
