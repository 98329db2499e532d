import { expect, it } from "vitest"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const prelude = `
import { Effect } from "effect"
import { z } from "zod"
import { Bash, Tool } from "bridle"
import { createHost, isError, Model, tool, type ToolCall } from "bridle/promises"
const common = { description: "", parameters: z.object({ id: z.string() }) }
const plain = tool("plain", { ...common, execute: ({ id }) => id.length })
const shop = tool("shop", { ...common, context: z.object({ shop: z.string() }), execute: (_, { context }) => context.shop.length })
const user = tool("user", { ...common, execute: (_, { context }: ToolCall<{ user: number }>) => context.user.toFixed() })
const effectful = Tool.make("effectful", { ...common, execute: ({ id }) => Effect.succeed(id.length) })
const simple = await createHost({ model: Model.scripted([]), tools: [plain, effectful], plugins: [Bash.plugin] })
const host = await createHost({ tools: [plain, shop], presets: { staff: { tools: [user] } } })
const context = { shop: "north", user: 1 }
`

const accepted = `
await using session = await simple.open()
await simple.open({ context: { anything: 1 } })
await host.resume("a", { context })
await host.chatHandler()(new Request("/"), { owner: "o", context })
await createHost({ tools: [shop], approve: (_, { context }) => ({ outcome: "rejected", feedback: context.shop }) })
const turn = await session.prompt("", { output: z.object({ n: z.string().transform(Number) }) })
turn.output.n.toFixed()
await session.prompt("").catch((error) => isError(error, "StoreError") && error.reason === "locked")`

const rejected: Array<[string, string]> = [
  ["Expected 1 arguments", "host.open()"],
  ["'context' is missing", 'host.resume("a", { owner: "o" })'],
  ["'user' is missing", 'host.open({ context: { shop: "north" } })'],
  ["'number' is not assignable to type 'string'", "host.open({ context: { ...context, shop: 1 } })"],
  ["'context' is missing", 'host.chatHandler()(new Request("/"), { owner: "o" })'],
  ["'owner' is missing", 'simple.chatHandler()(new Request("/"), {})'],
  ["'name' does not exist", 'tool("t", { ...common, execute: ({ name }) => name })'],
  ["'output' does not exist", 'void (await (await simple.open()).prompt("")).output']
]

it("types arguments and answers, and demands the context that any tool declares", () => {
  const files = Object.fromEntries(rejected.map(([, code], index) => [`${index}.ts`, prelude + code]))
  const expected = rejected.map(([message], index) => [`${index}.ts`, expect.stringContaining(message)])
  expect(compile(tempFolder(), { ...files, "accepted.ts": prelude + accepted })).toEqual(Object.fromEntries(expected))
})
