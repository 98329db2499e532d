import * as Commands from "../../layers/plugins/commands/Commands.js"
import * as Hooks from "../../layers/hooks/plugins.js"
import * as McpConfig from "../../layers/mcp/McpConfig.js"
import * as PluginDirs from "../../layers/plugins/skills/PluginDirs.js"
import type * as Plugin from "../../services/Plugin.js"
import type { Setup } from "./setup.js"

/** The plugins that every session of the CLI has. Each loads its feature only once there is something to run. */
export const extensionsOf = ({ hooks, mcpConfig, pluginDirs }: Setup): ReadonlyArray<Plugin.Any> => [
  Commands.plugin,
  Hooks.skills,
  ...(hooks.length > 0 || pluginDirs.length > 0 ? [Hooks.usual(hooks)] : []),
  ...(pluginDirs.length > 0 ? [PluginDirs.plugin] : []),
  McpConfig.configFiles({ files: mcpConfig, workspace: true, pluginDirs: true, toolSearch: "auto" })
]
