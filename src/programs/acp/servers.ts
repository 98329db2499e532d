// The editor's MCP servers. An editor sends every agent the same list, so one that Bridle cannot use stops no session.
import type * as Acp from "@agentclientprotocol/sdk"
import * as Either from "effect/Either"
import { McpRow } from "../../layers/mcp/config/row.js"
import type { ServerConfig } from "../../layers/mcp/McpClient.js"
import { decodeOutside, describeParseError } from "../../services/decoding.js"
import { toServerName } from "../../services/McpSupervisor.js"

export interface EditorServers {
  readonly configs: ReadonlyArray<ServerConfig>
  /** Why each of the others is left out. */
  readonly warnings: ReadonlyArray<string>
}

const maxNameLength = 32

/** Names that differ to the editor may be the same once they are fit for a tool's name. */
const freeName = (written: string, taken: ReadonlyArray<string>): string => {
  const base = toServerName(written) || "server"
  for (let number = 1; ; number++) {
    const suffix = number === 1 ? "" : `-${number}`
    const name = base.slice(0, maxNameLength - suffix.length) + suffix
    if (!taken.includes(name)) return name
  }
}

const valuesOf = (pairs: ReadonlyArray<Acp.EnvVariable>): Record<string, string> =>
  Object.fromEntries(pairs.map(({ name, value }) => [name, value]))

const configOf = (server: Acp.McpServer, serverName: string): Either.Either<ServerConfig, string> => {
  if (!("command" in server) && server.type !== "http") return Either.left("only stdio and HTTP servers work.")
  const config: ServerConfig =
    "command" in server
      ? { serverName, command: server.command, args: server.args, env: valuesOf(server.env) }
      : { serverName, url: server.url, headers: valuesOf(server.headers) }
  return Either.mapBoth(decodeOutside(McpRow)(config), { onLeft: describeParseError, onRight: () => config })
}

export const editorServers = (servers: ReadonlyArray<Acp.McpServer>): EditorServers => {
  const configs: Array<ServerConfig> = []
  const warnings: Array<string> = []
  for (const server of servers) {
    const taken = configs.map(({ serverName }) => serverName)
    Either.match(configOf(server, freeName(server.name, taken)), {
      onRight: (config) => configs.push(config),
      onLeft: (why) => warnings.push(`MCP server ${server.name} is left out: ${why}`)
    })
  }
  return { configs, warnings }
}
