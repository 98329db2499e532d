import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import type { Attachments } from "../../../services/Attachments.js"
import type { McpError } from "../../../services/McpConnector.js"
import type { McpServer, McpTool, McpToolResult } from "../../../services/McpSupervisor.js"
import { type Content, JsonObject } from "../../../services/Message.js"
import type { Notices } from "../../../services/Notices.js"
import type { Questions } from "../../../services/Questions.js"
import type { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import * as Tool from "../../../services/Tool.js"
import { toolNameOf } from "../../shared/text/mcpToolName.js"
import { outputFault } from "./checkOutput.js"
import { callerFor } from "./elicitation.js"
import { repairSchema } from "./repairSchema.js"
import { resultContent } from "./results.js"

export type CallNeeds = Session | Questions | Notices | Attachments | Settings

const maxDescriptionLength = 16_384

export const toToolError = ({ reason, message }: McpError): Tool.ToolError =>
  new Tool.ToolError({ code: `MCP_${reason.toUpperCase()}`, message })

const describe = ({ description }: McpTool): string =>
  description.length <= maxDescriptionLength
    ? description
    : `${description.slice(0, maxDescriptionLength).toWellFormed()}\n[The rest of the description is cut.]`

const rendered = ({ outputSchema }: McpTool, result: McpToolResult, content: ReadonlyArray<Content>): Tool.Rendered => {
  if (result.isError) return { content, isError: true, code: "MCP_TOOL_ERROR" }
  const fault = outputSchema && outputFault(outputSchema, result.structuredContent)
  if (fault === undefined) return { content }
  const text = `[The tool ran, but its result does not fit its own output schema: ${fault}.]`
  return { content: [...content, { type: "text", text }], isError: true, code: "MCP_INVALID_OUTPUT" }
}

/** A server's tool as an ordinary one, whose value is the protocol's result. On the left, why it is withheld. */
export const toolOf = (server: McpServer, tool: McpTool): Either.Either<Tool.Tool<CallNeeds>, string> =>
  Either.map(repairSchema(tool.inputSchema), ({ schema, renamed }) => {
    const shown = new WeakMap<McpToolResult, Tool.Rendered>()
    return Tool.make(toolNameOf(server.name, tool.name), {
      description: describe(tool),
      parameters: JsonObject,
      jsonSchema: schema,
      // A server's claim to be read-only lets calls overlap, and never spares one its approval.
      access: "external",
      concurrencySafe: tool.readOnly,
      execute: (args) =>
        Effect.gen(function* () {
          const original = Record.mapKeys(args, (name) => renamed.get(name) ?? name)
          const result = yield* server.callTool(tool.name, original, yield* callerFor(server.name))
          // Storing images takes effects, which `render` cannot run.
          shown.set(result, rendered(tool, result, yield* resultContent(result)))
          return result
        }).pipe(Effect.mapError(toToolError)),
      render: (result) => shown.get(result) ?? ""
    })
  })
