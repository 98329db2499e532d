import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import type { Attachments } from "../../../services/Attachments.js"
import type { McpError } from "../../../services/McpConnector.js"
import type { McpServer, McpTool, McpToolResult } from "../../../services/McpSupervisor.js"
import { type Content, JsonObject } from "../../../services/Message.js"
import type { Questions } from "../../../services/Questions.js"
import type { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import * as Tool from "../../../services/Tool.js"
import { callerFor } from "./elicitation.js"
import { toolNameOf } from "./names.js"
import { repairSchema } from "./repairSchema.js"
import { resultContent } from "./results.js"

export type CallNeeds = Session | Questions | Attachments | Settings

const maxDescriptionLength = 16_384

export const toToolError = ({ reason, message }: McpError): Tool.ToolError =>
  new Tool.ToolError({ code: `MCP_${reason.toUpperCase()}`, message })

const describe = ({ description }: McpTool): string =>
  description.length <= maxDescriptionLength
    ? description
    : `${description.slice(0, maxDescriptionLength).toWellFormed()}\n[The rest of the description is cut.]`

/** A server's tool as an ordinary one, whose value is the protocol's result. On the left, why it is withheld. */
export const toolOf = (server: McpServer, tool: McpTool): Either.Either<Tool.Tool<CallNeeds>, string> =>
  Either.map(repairSchema(tool.inputSchema), ({ schema, renamed }) => {
    const shown = new WeakMap<McpToolResult, ReadonlyArray<Content>>()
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
          shown.set(result, yield* resultContent(result))
          return result
        }).pipe(Effect.mapError(toToolError)),
      render: (result) => ({
        content: shown.get(result) ?? [],
        ...(result.isError && { isError: true, code: "MCP_TOOL_ERROR" })
      })
    })
  })
