import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import { Effect } from "effect"
import * as v from "valibot"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import * as mini from "zod/mini"
import { Tool } from "../../../src/index.js"
import { Model, tool } from "../../../src/promises.js"
import { hostWith, resultsOf } from "../../support/promises.js"

const echo = (parameters, more = {}) =>
  tool("echo", { description: "Echo.", parameters, execute: (args) => args, ...more })
const calling = (...inputs: Array<object>) =>
  Model.scripted([...inputs.map((input) => ({ tool: "echo", input })), "Done."])

describe.each([
  ["zod", z.object({ order: z.object({ id: z.string() }) })],
  ["zod with a name", z.object({ order: z.object({ id: z.string() }).meta({ id: "Order" }) }).meta({ id: "Query" })],
  ["valibot", toStandardJsonSchema(v.object({ order: v.object({ id: v.string() }) }))],
  ["arktype", type({ order: { id: "string" } })]
])("%s", (_, schema) => {
  const [bad, good] = [{ order: { id: 7 } }, { order: { id: "7" } }]

  it.each([
    ["tool", echo(schema)],
    ["Tool.make", Tool.make("echo", { description: "Echo.", parameters: schema, execute: Effect.succeed })]
  ])("checks the arguments of a %s, and names the field at fault", async (_, made) => {
    const model = calling(bad, good)
    await (await (await hostWith({ model, tools: [made] })).open()).prompt("Go.")
    expect(model.requests[0].tools[0].parameters).toMatchObject({ type: "object", required: ["order"] })
    expect(resultsOf(model)).toEqual([expect.stringMatching(/Invalid arguments[^]*order\.id/), JSON.stringify(good)])
  })

  it("gives a typed answer, after one that is corrected", async () => {
    const model = Model.scripted([JSON.stringify(bad), JSON.stringify(good)])
    const session = await (await hostWith({ model })).open()
    expect((await session.prompt("Which?", { output: schema })).output).toEqual(good)
    expect(JSON.stringify(model.requests[0].messages)).toContain("required")
    expect(JSON.stringify(model.requests[1].messages.at(-1))).toContain("order.id")
  })
})

it("a tool gets what its schema makes of the arguments, and the model is shown what it takes", async () => {
  const model = calling({ n: "4" })
  const tools = [echo(z.object({ n: z.string().transform(Number), unit: z.string().default("kg") }))]
  await (await (await hostWith({ model, tools })).open()).prompt("Go.")
  expect(model.requests[0].tools[0].parameters).toMatchObject({
    properties: { n: { type: "string" } },
    required: ["n"]
  })
  expect(resultsOf(model)).toEqual(['{"n":4,"unit":"kg"}'])
})

it("waits for a schema that checks asynchronously, and takes a check that throws as a refusal", async () => {
  const isKnown = async (id: string) => (id === "boom" ? Promise.reject(new Error("No database.")) : id === "7")
  const schema = z.object({ id: z.string().refine(isKnown, "Unknown order.") })
  const model = Model.scripted([...["8", "7"].map((id) => ({ tool: "echo", input: { id } })), "Done.", '{"id":"8"}'])
  const session = await (await hostWith({ model, tools: [echo(schema)] })).open()
  await session.prompt("Go.")
  await expect(session.prompt("Which?", { output: schema })).rejects.toMatchObject({ _tag: "NoTypedAnswer" })
  expect(resultsOf(model)).toEqual([expect.stringContaining("id: Unknown order."), '{"id":"7"}'])

  const failing = calling({ id: "boom" })
  const throwing = toStandardJsonSchema(v.object({ id: v.string() }))
  const parameters = { "~standard": { ...throwing["~standard"], validate: ({ id }) => isKnown(id) } }
  await (await (await hostWith({ model: failing, tools: [echo(parameters)] })).open()).prompt("Go.")
  expect(resultsOf(failing)).toEqual([expect.stringContaining("No database.")])
})

it.each([
  [v.object({}), "toStandardJsonSchema"],
  [mini.object({}), "zod/mini"],
  [z.object({ at: z.date() }), "cannot be shown to the model"],
  [z.string(), "must be an object's schema"],
  [{ type: "object" }, "must be a Standard Schema"]
])("a schema that will not do is refused as the tool is made (%#)", (schema, message) => {
  expect(() => echo(schema)).toThrow(message)
})

it("takes the JSON Schema for one that has none", () => {
  const jsonSchema = { type: "object", properties: { id: { type: "string" } } }
  expect(echo(mini.object({ id: mini.string() }), { jsonSchema }).spec.parameters).toEqual(jsonSchema)
})
