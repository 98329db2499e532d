import { spawn } from "node:child_process"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { HttpEndpoint, McpConnectorService, McpTarget } from "../../../services/McpConnector.js"
import { toServerName } from "../../../services/McpSupervisor.js"
import type { HostFlags } from "../flags.js"
import { printAside, printLine } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { variable } from "../setup.js"
import { configuredServers } from "./configured.js"

type McpLoginInput = Partial<HostFlags> & { readonly server: string }

const findTarget = (
  input: McpLoginInput
): Effect.Effect<
  { readonly target: McpTarget<HttpEndpoint>; readonly connector: McpConnectorService },
  unknown,
  Scope.Scope
> =>
  Effect.gen(function* () {
    const { entries, connector } = yield* configuredServers(input)
    const name = toServerName(input.server)
    const named = entries.filter((entry) => entry.name === name)
    const definition = named.findLast((entry) => entry.definition !== undefined)?.definition
    if (named.length === 0) {
      const hint =
        didYouMean(
          name,
          entries.map((entry) => entry.name)
        ) || " Give the --mcp-config or --preset that has it."
      return yield* new ConfigError({ problem: `There is no MCP server named "${input.server}".${hint}` })
    }
    if (definition === undefined) {
      const why = named.flatMap(({ problems }) => problems).join("\n") || "It is switched off in its config."
      return yield* new ConfigError({ problem: `MCP server ${name} does not load. ${why}` })
    }
    const { endpoint, secrets } = definition
    if (endpoint.transport === "stdio") {
      return yield* new ConfigError({
        problem: `MCP server ${name} is a local program. Only HTTP servers have a login.`
      })
    }
    return { target: { name, endpoint, secrets }, connector }
  })

/** Starts the browser without the Shell service, since it must outlive this command. The address is printed as well. */
const openBrowser = (url: string): void => {
  const opener = process.platform === "darwin" ? "open" : "xdg-open"
  const program = variable("BROWSER") ?? (process.stderr.isTTY ? opener : undefined)
  if (program !== undefined)
    spawn(program, [url], { stdio: "ignore", detached: true })
      .on("error", () => {})
      .unref()
}

export const login: CliHandler<McpLoginInput & { readonly noBrowser: boolean }> = (input) =>
  Effect.gen(function* () {
    const { target, connector } = yield* findTarget(input)
    if (Object.keys(target.endpoint.headers).some((header) => header.toLowerCase() === "authorization")) {
      const problem = `MCP server ${target.name} has an Authorization header in its config. Remove that to use a login.`
      return yield* new ConfigError({ problem })
    }
    yield* connector.login(target, (url) =>
      Effect.map(
        printAside(`To log in to ${target.name}, open this address in a browser on this machine:\n${url}`),
        () => {
          if (!input.noBrowser) openBrowser(url)
        }
      )
    )
    yield* printLine(`Logged in to ${target.name}.`)
  })

export const logout: CliHandler<McpLoginInput> = (input) =>
  Effect.gen(function* () {
    const { target, connector } = yield* findTarget(input)
    const removed = yield* connector.logout(target)
    yield* printLine(removed ? `Logged out of ${target.name}.` : `There was no login for ${target.name}.`)
  })
