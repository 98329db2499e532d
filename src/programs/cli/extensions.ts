import * as Effect from "effect/Effect"
import * as Commands from "../../layers/commands/Commands.js"
import * as Hooks from "../../layers/hooks/plugins.js"
import { ConfigError } from "../../services/ConfigError.js"
import type * as Plugin from "../../services/Plugin.js"
import type { Setup } from "./setup.js"

/** The plugins that the flags and the profile ask for in every session. Each is imported only if it is needed. */
export const extensionsOf = ({
  hooks,
  mcpConfig,
  pluginDirs
}: Setup): Effect.Effect<ReadonlyArray<Plugin.Any>, ConfigError> =>
  Effect.gen(function* () {
    const plugins: Array<Plugin.Any> = [Commands.plugin, Hooks.skills]

    if (hooks.length > 0 || pluginDirs.length > 0) plugins.push(Hooks.usual(hooks))

    if (mcpConfig.length > 0)
      return yield* new ConfigError({ field: "--mcp-config", problem: "This build has no MCP." })

    return plugins
  })
