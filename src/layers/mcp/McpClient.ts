import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { ConfigError } from "../../services/ConfigError.js"
import type { McpPolicy } from "../../services/McpSupervisor.js"
import * as Plugin from "../../services/Plugin.js"
import { Registry } from "../../services/Registry.js"
import { Settings } from "../../services/Settings.js"
import { definitionOf, Row } from "./config/row.js"
import { credentialVariables } from "./credentials.js"
import { type HostingNeeds, hostServers } from "./hosting.js"
import { sectionNameOf } from "./instructions.js"

/** The keys of an `mcp-client` row. */
export type ServerConfig = typeof Row.Encoded

/** For a server that is configured in code, the program is the config file. */
const programFolder = (): string => path.dirname(process.argv[1] ?? process.execPath)

const make = (policy: Partial<McpPolicy>): Plugin.Configurable<ServerConfig, never, HostingNeeds> =>
  Plugin.make({
    name: "mcp-client",
    config: Row,
    standing: (row) =>
      Layer.scopedDiscard(
        Effect.gen(function* () {
          const { origin } = yield* Registry
          // The empty section holds the name in this scope. A session's own, with the instructions, is nearer.
          yield* Effect.mapError(
            Registry.section({ name: sectionNameOf(row.serverName), text: "" }),
            () =>
              new ConfigError({ field: "serverName", problem: `An earlier server is named "${row.serverName}" too.` })
          )
          const written = definitionOf(row, origin.directory ?? programFolder())
          const definitions = [{ ...written, policy: { ...written.policy, ...policy } }]
          yield* (yield* Settings).withholdEnv(credentialVariables(written))
          yield* hostServers({ definitions: Effect.succeed(definitions), atStart: definitions })
        })
      )
  })

export const plugin: Plugin.Configurable<ServerConfig, never, HostingNeeds> = make({})

/** One MCP server, for a preset or the host. `policy` beats the config, and can hold a `Schedule` of your own. */
export const server = (config: ServerConfig, policy: Partial<McpPolicy> = {}): Plugin.Plugin<never, HostingNeeds> =>
  make(policy).with(config)
