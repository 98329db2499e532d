import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"
import * as Tool from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { mismatch } from "../../shared/text/mismatch.js"
import { withStack } from "../sandbox/failures.js"
import type { Failure, RequestOf } from "../sandbox/protocol.js"
import { decodeAnswer, plainText, Text } from "./answers.js"
import { type JsonSchema, parametersSchema, standardSchema } from "./jsonSchema.js"

const Answer = Schema.Struct({
  value: Schema.optional(Schema.Unknown),
  content: Text,
  meta: Schema.optional(Schema.Unknown)
})

const maxSpecLength = 32 * 1024
const maxMetaLength = 4096

/** Whatever its definition says, a dynamic tool is `confined`: all that it can do passes the pipeline again. */
export const dynamicTool = (
  request: RequestOf<"tool">,
  execute: (args: JsonObject, exec: JsonObject) => Effect.Effect<unknown, Failure>
): Either.Either<{ readonly tool: Tool.Tool<ToolCall>; readonly output: JsonSchema }, Failure> =>
  Either.gen(function* () {
    if (JSON.stringify(request).length > maxSpecLength) {
      return yield* Either.left(`its description and schemas are over the limit, ${maxSpecLength} characters.`)
    }
    const parameters = yield* parametersSchema(request.parameters)
    const output = yield* standardSchema(request.output ?? {}, "output.schema")
    const tool = Tool.make(request.name, {
      description: request.description,
      parameters: JsonObject.pipe(Schema.filter((args) => mismatch(parameters, args, "arguments"))),
      jsonSchema: parameters,
      access: "confined",
      execute: (args) =>
        Effect.flatMap(ToolCall, ({ callId, name }) => execute(args, { callId, name })).pipe(
          Effect.flatMap(decodeAnswer(Answer, "What render returned")),
          Effect.mapError((failure) => ({ code: failure.code, message: withStack(failure) }))
        ),
      render: ({ content, meta }) => ({
        content: plainText(content),
        meta: meta !== undefined && JSON.stringify(meta).length <= maxMetaLength ? { presentation: meta } : undefined
      })
    })
    return { tool, output }
  }).pipe(Either.mapLeft((fault) => ({ message: `The tool ${request.name} is not valid: ${fault}` })))
