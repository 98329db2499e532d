import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { McpError } from "../../../services/McpConnector.js"
import { type McpServer, McpSupervisor, toServerName } from "../../../services/McpSupervisor.js"
import type { JsonObject } from "../../../services/Message.js"
import type { PromptSection } from "../../../services/Registry.js"
import { Settings } from "../../../services/Settings.js"
import * as Tool from "../../../services/Tool.js"
import { gatherPages } from "../pages.js"
import { callerFor } from "./elicitation.js"
import { type CallNeeds, toToolError } from "./tools.js"

const ServerName = Schema.String.annotations({ description: "The name of an MCP server." })

const ListArguments = Schema.Struct({
  server: ServerName,
  cursor: Schema.optional(
    Schema.String.annotations({ description: "For the one page at this cursor. Leave it out for the whole list." })
  )
})

const withoutBlobs = (key: string, value: unknown): unknown =>
  key === "blob" && typeof value === "string" ? `[binary data left out: ${value.length} base64 characters]` : value

const render = (value: JsonObject, { server }: { readonly server: string }): string =>
  `MCP server: ${server}\n${JSON.stringify(value, withoutBlobs)}`

const hasNoResources = ({ catalog }: McpServer): boolean => catalog?.hasResources === false

const listTool = (name: string, list: { description: string; method: string; key: string }): Tool.Tool<CallNeeds> =>
  Tool.make(name, {
    otherNames: {},
    description: list.description,
    parameters: ListArguments,
    access: "read",
    concurrencySafe: true,
    subject: ({ server }) => ({ kind: "labels", labels: [toServerName(server)] }),
    execute: ({ server: serverName, cursor }) =>
      Effect.gen(function* () {
        const server = yield* McpSupervisor.find(serverName)
        if (hasNoResources(server)) return { [list.key]: [] }
        const caller = yield* callerFor(server.name)
        const page = (params: JsonObject): Effect.Effect<JsonObject, McpError> =>
          server.request(list.method, params, caller)
        // Models send "" for an optional string, so that counts as no cursor. The whole list includes that page anyway.
        if (cursor) return yield* page({ cursor })
        const { entries, cutBy } = yield* gatherPages(page, list.key, (yield* Settings).limits)
        return { [list.key]: entries, ...(cutBy !== undefined && { cutAt: cutBy }) }
      }).pipe(Effect.mapError(toToolError)),
    render
  })

const readTool: Tool.Tool<CallNeeds> = Tool.make("read_mcp_resource", {
  otherNames: {},
  description: "Read one resource of an MCP server, by a URI from its lists or from a tool's result.",
  parameters: Schema.Struct({ server: ServerName, uri: Schema.String }),
  access: "external",
  concurrencySafe: true,
  subject: ({ server }) => ({ kind: "labels", labels: [toServerName(server)] }),
  execute: ({ server: serverName, uri }) =>
    Effect.gen(function* () {
      const server = yield* McpSupervisor.find(serverName)
      if (hasNoResources(server)) {
        return yield* new McpError({ reason: "refused", message: `MCP server ${server.name} has no resources.` })
      }
      return yield* server.request("resources/read", { uri }, yield* callerFor(server.name))
    }).pipe(Effect.mapError(toToolError)),
  render
})

/** One set for all of a session's servers. */
export const resourceTools: ReadonlyArray<Tool.Tool<CallNeeds>> = [
  listTool("list_mcp_resources", {
    description: "List the resources (documents and data) that an MCP server offers.",
    method: "resources/list",
    key: "resources"
  }),
  listTool("list_mcp_resource_templates", {
    description: "List an MCP server's URI templates. Fill one in to get a URI for read_mcp_resource.",
    method: "resources/templates/list",
    key: "resourceTemplates"
  }),
  readTool
]

export const resourcesSection = (servers: ReadonlyArray<McpServer>): PromptSection => ({
  name: "mcp-resources",
  order: 900,
  text: `The MCP resource tools take one of these servers: ${JSON.stringify(servers.map(({ name }) => name).sort())}`
})
