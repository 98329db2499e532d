import type { JsonSchema } from "../facade/jsonSchema.js"
import type { Callback, Disposer, GuestLink } from "./link.js"
import type { mismatch } from "../../shared/text/mismatch.js"

export interface Harness {
  readonly defineTool: (definition: unknown) => object
  readonly registerTool: (tool: unknown) => Disposer
  readonly handle: (method: unknown, handler: unknown) => Disposer
}

export const makeHarness = (link: GuestLink, check: typeof mismatch): Harness => {
  const registrars = new WeakMap<object, () => Disposer>()

  const defineTool = (definition: unknown): object => {
    const { name, description, parameters, output, execute } = link.fieldsOf(definition)
    const { schema, render, presentationMeta } = link.fieldsOf(output)
    const run = link.asFunction(execute, "A tool's execute")
    const show: Callback =
      render === undefined
        ? (_args, value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? "Done."))
        : link.asFunction(render, "A tool's output.render")
    const describe = presentationMeta === undefined ? undefined : link.asFunction(presentationMeta, "presentationMeta")

    const tool = Object.freeze({ name, description, parameters })
    registrars.set(tool, () => {
      const call: Callback = async (args, exec) => {
        const value = await run(args, exec)
        link.checkJson(value, "the result")
        const fault = check(outputSchema, value ?? null, "result")
        if (fault !== undefined) {
          throw Object.assign(new Error(`${name} returned an invalid value: ${fault}.`), {
            code: "INVALID_TOOL_OUTPUT"
          })
        }
        return { value, content: await show(args, value), meta: describe?.(args, value) }
      }
      // The host answers with the output's schema in its standard form.
      const { value, dispose } = link.register({ op: "tool", name, description, parameters, output: schema }, call)
      const outputSchema: JsonSchema = Object(value)
      return dispose
    })
    return tool
  }

  return {
    defineTool,
    registerTool: (tool) => {
      const register = registrars.get(Object(tool))
      if (register === undefined) throw new TypeError("Only a tool that harness.defineTool made can be registered.")
      return register()
    },
    handle: (name, handler) => link.register({ op: "handler", name }, link.asFunction(handler, "A handler")).dispose
  }
}
