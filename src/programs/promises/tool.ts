import * as Effect from "effect/Effect"
import { make } from "../../layers/shared/tools/makeTool.js"
import { check, demandStandard } from "../../layers/shared/tools/standardSchema.js"
import { ToolError } from "../../services/Tool.js"
import { ToolCall as RunningCall } from "../../services/ToolCall.js"
import type { JsonObject } from "./data.js"
import { checkKeys } from "./options.js"
import { callUser, currentCaller } from "./run.js"
import type { Tool, ToolCall, ToolOptions } from "./types.js"

const toolKeys: ReadonlyArray<keyof ToolOptions<never, never>> = [
  "description",
  "parameters",
  "jsonSchema",
  "context",
  "access",
  "concurrencySafe",
  "timeout",
  "preview",
  "execute"
]

/** A tool whose code is an async function. One that declares no context asks for none, and sees whatever there is. */
export function tool<Args, Context = JsonObject, GivenContext = Context>(
  name: string,
  options: ToolOptions<Args, Context, GivenContext>
): Tool<string extends keyof GivenContext ? unknown : GivenContext>
export function tool(name: string, options: ToolOptions<unknown, unknown>): Tool {
  checkKeys(options, toolKeys, `Tool "${name}"`)
  const { context: contextSchema, execute, preview, ...rest } = options
  demandStandard(options.parameters, `"parameters" of tool "${name}"`)
  if (contextSchema !== undefined) demandStandard(contextSchema, `"context" of tool "${name}"`)
  if (![undefined, "read", "confined", "external"].includes(options.access)) {
    throw new TypeError(`"access" of tool "${name}" must be "read", "confined" or "external".`)
  }
  if (options.timeout !== undefined && !(typeof options.timeout === "number" && options.timeout > 0)) {
    throw new TypeError(`"timeout" of tool "${name}" must be a number of milliseconds.`)
  }
  if (typeof execute !== "function") throw new TypeError(`"execute" of tool "${name}" must be a function.`)

  const contextFrom = (given: object): Effect.Effect<unknown, ToolError> =>
    contextSchema === undefined
      ? Effect.succeed(given)
      : Effect.mapError(
          check(contextSchema, given),
          (faults) =>
            new ToolError({ code: "INVALID_CONTEXT", message: `The session's context does not fit: ${faults}` })
        )

  const calling =
    <A>(code: (args: unknown, call: ToolCall<unknown>) => A | PromiseLike<A>) =>
    (args: unknown) =>
      Effect.flatMap(Effect.zip(currentCaller, RunningCall), ([caller, { callId }]) =>
        Effect.flatMap(contextFrom(caller.context), (context) =>
          callUser((signal) => code(args, { ...caller, context, callId, signal }))
        )
      )

  const made = make(name, { ...rest, execute: calling(execute), ...(preview && { preview: calling(preview) }) })
  return { ...made, contextSchema }
}
