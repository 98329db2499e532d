import { expect, it } from "vitest"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const prelude = `
import { Context, Effect, Layer, Schema } from "effect"
import { Approval, Host, Plugin, Preset, Registry, Session, Sessions, Tool } from "bridle"
class Orders extends Context.Tag("Orders")<Orders, string>() {}
class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
const using = <R>(execute: Effect.Effect<unknown, never, R>) =>
  Tool.make("t", { description: "", parameters: Schema.Struct({}), execute: () => execute })
const plugin = Plugin.make
`

const run = (parts: string, { open = "", host = "" } = {}) => `
const preset = Preset.make("p", [${parts}])
Effect.runPromise(
  Sessions.open({ preset }).pipe(${open} Effect.scoped, Effect.provide(Host.layer({ presets: [preset] })${host}))
)`

const rejected: Array<[string, string]> = [
  ["preset provides host service Approval", run(`plugin({ name: "a", standing: Approval.layerUnavailable })`)],
  ["preset provides host service Approval", run(`plugin({ name: "a", session: Approval.layerUnavailable })`)],
  ["'Orders' is not assignable to type 'never'", run("using(Orders)")],
  ["'Orders' is not assignable to type 'never'", run(`plugin({ name: "a", standing: Layer.effectDiscard(Orders) })`)],
  ["'Tenant' is not assignable to type 'never'", run("using(Tenant)")],
  [
    "standing part captures per-session service Session",
    run(`plugin({ name: "a", standing: Layer.effectDiscard(Session) })`)
  ],
  [
    "standing part captures per-session service Orders",
    run(`plugin({ name: "a", session: Layer.succeed(Orders, "") }),
         plugin({ name: "b", standing: Layer.effectDiscard(Orders) })`)
  ],
  [
    "standing part provides per-session service Tenant",
    run(`plugin({ name: "a", standing: Layer.succeed(Tenant, "") })`)
  ],
  ["typed any", run(`plugin({ name: "a", standing: Layer.empty as Layer.Layer<any, any, any> })`)]
]

const accepted = [
  run("using(Orders)", { host: `.pipe(Layer.provide(Layer.succeed(Orders, "")))` }),
  run(`plugin({ name: "a", standing: Layer.succeed(Orders, "") }), using(Orders)`),
  run(`plugin({ name: "a", session: Layer.succeed(Tenant, "") }), using(Tenant), using(Session)`),
  run("using(Tenant)", { open: `Effect.provideService(Tenant, ""),` }),
  run(`plugin({ name: "a", standing: Layer.scopedDiscard(Registry.tool(using(Tenant))) })`, {
    open: `Effect.provideService(Tenant, ""),`
  })
]

it("the compiler rejects each breach of isolation by the service's name, and accepts its twin", () => {
  const files = (name: string, sources: Array<string>) =>
    Object.fromEntries(sources.map((source, index) => [`${name}${index}.ts`, prelude + source]))
  const sources = rejected.map(([, source]) => source)
  const errors = compile(tempFolder(), { ...files("bad", sources), ...files("good", accepted) })
  expect(errors).toEqual(
    Object.fromEntries(rejected.map(([message], index) => [`bad${index}.ts`, expect.stringContaining(message)]))
  )
})
