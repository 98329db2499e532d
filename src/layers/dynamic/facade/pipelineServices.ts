import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { BashArguments, BashValue, ReadArguments, ReadValue, WriteArguments } from "../../../services/BuiltInTools.js"
import type { ExposedService } from "../../../services/DynamicRunner.js"
import { type JsonObject, textOf } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import { type Outcome, ToolError } from "../../../services/Tool.js"
import { method } from "../expose.js"

/** No escalation and no background job: a plugin cannot ask for a wider sandbox, or outlive its run. */
const Command = Schema.typeSchema(BashArguments.from.pick("command", "description", "timeoutMs", "workdir"))
const Read = Schema.typeSchema(ReadArguments)
const Write = Schema.typeSchema(WriteArguments.from.pick("file_path", "content"))

const refusal = ({ code = "TOOL_FAILED", content }: Outcome): ToolError =>
  new ToolError({ code, message: textOf(content).replace(/^Error: /, "") })

/** `shell` and `fs`. Each call is a tool call of the session's, with its sandbox, rules and hooks. */
export const pipelineServices = (session: SessionHandle): ReadonlyArray<ExposedService> => {
  const callTool = (name: string, args: JsonObject, caller: string): Effect.Effect<Outcome, unknown> =>
    session.callTool(name, args, { caller })

  const run = method({
    description: "Runs a command as the bash tool. One that fails still gives its result; one that is refused throws.",
    input: Schema.Union(Schema.String, Command),
    output: BashValue,
    handler: (input, { pluginId }) =>
      Effect.flatMap(callTool("bash", typeof input === "string" ? { command: input } : input, pluginId), (outcome) => {
        const { value, replaced, content } = outcome
        if (!Schema.is(BashValue)(value)) return Effect.fail(refusal(outcome))
        return Effect.succeed(replaced ? { ...value, stdout: textOf(content), stderr: "" } : value)
      })
  })

  const read = method({
    description: "Reads a file as the read tool. A long one comes in parts: compare numLines with totalLines.",
    input: Schema.Union(Schema.String, Read),
    output: ReadValue,
    handler: (input, { pluginId }) =>
      Effect.flatMap(
        callTool("read", typeof input === "string" ? { file_path: input } : input, pluginId),
        (outcome) => {
          // Refuse a result that a listener replaced, since the plugin might write it back as if it were the file.
          if (outcome.replaced) {
            return new ToolError({
              code: "BLOCKED",
              message: `A listener replaced the result: ${textOf(outcome.content)}`
            })
          }
          return Schema.is(ReadValue)(outcome.value) ? Effect.succeed(outcome.value) : refusal(outcome)
        }
      )
  })

  const write = method({
    description: "Writes a whole file as the write tool.",
    input: Write,
    output: Schema.Null,
    handler: (input, { pluginId }) =>
      Effect.flatMap(callTool("write", input, pluginId), (outcome) =>
        outcome.isError ? refusal(outcome) : Effect.succeed(null)
      )
  })

  return [
    { name: "shell", description: "Commands, in this session's sandbox and under its rules.", methods: { run } },
    { name: "fs", description: "Files, in this session's sandbox and under its rules.", methods: { read, write } }
  ]
}
