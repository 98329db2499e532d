import { expect, it } from "vitest"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const prelude = `
import { Context, Effect, Layer, Redacted, Schema } from "effect"
import { Host, Model, Plugin, Preset, Registry, Session, Sessions, Tool } from "bridle"
import { ConsoleApp } from "bridle/server"
class Orders extends Context.Tag("Orders")<Orders, string>() {}
class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
class Region extends Session.Tag("Region")<Region, string>() {}
class Actor extends Session.TurnTag("Actor")<Actor, string>() {}
const using = <R>(execute: Effect.Effect<unknown, never, R>) =>
  Tool.make("t", { description: "", parameters: Schema.Struct({}), execute: () => execute })
const tenant = ({ owner = "" }: { owner?: string | undefined }) => Layer.succeed(Tenant, owner)
const ordersPerSession = Plugin.make({ name: "a", session: Layer.succeed(Orders, "") })
`

const run = (parts: string, options: string, program = 'Sessions.open({ owner: "o" })') => `
const preset = Preset.make("p", [${parts}])
Effect.runPromise(${program}.pipe(Effect.scoped, Effect.provide(Host.layer({ presets: [preset], ${options} }))))`

const capturing = (tag: string) => `Plugin.make({ name: "b", standing: Layer.effectDiscard(${tag}) })`

const rejected: Array<[string, string]> = [
  ["sessionServices lacks Region", run("using(Tenant), using(Region)", "sessionServices: tenant")],
  ["sessionServices lacks Region", run("", "plugins: [using(Region)], sessionServices: tenant")],
  [
    "sessionServices provides Orders, which is no Session.Tag",
    run("", 'sessionServices: () => Layer.succeed(Orders, "")')
  ],
  [
    "'Orders' is not assignable to type 'never'",
    run("using(Tenant)", "sessionServices: () => Layer.effect(Tenant, Orders)")
  ],
  ["'Orders' is not assignable to type 'never'", run(capturing("Orders"), "plugins: [ordersPerSession]")],
  ["standing part captures per-session service Actor", run(capturing("Actor"), "")],
  ["'Tenant' is not assignable to type 'never'", run("using(Tenant)", "", 'Sessions.openOrResume("s", { preset })')],
  ["OwnerOptions", run("", "", 'Sessions.read("s", "north")')]
]

const accepted = [
  run("using(Tenant), using(Actor)", "sessionServices: tenant, requireOwner: true"),
  run("using(Tenant)", "sessionServices: ({ owner }) => Layer.effect(Tenant, Effect.fromNullable(owner))"),
  run(
    "using(Region)",
    'plugins: [Plugin.make({ name: "r", session: Layer.succeed(Region, "") })], sessionServices: tenant'
  ),
  run("using(Orders)", "plugins: [ordersPerSession]"),
  run(
    'Plugin.make({ name: "b", standing: Layer.scopedDiscard(Registry.tool(using(Orders))) })',
    "plugins: [ordersPerSession]"
  ),
  run(capturing("Orders"), 'plugins: [Plugin.make({ name: "a", standing: Layer.succeed(Orders, "") })]'),
  run("using(Actor)", "", "Sessions.open({ preset })"),
  run("", "", 'Effect.forEach(["a"], Sessions.delete)'),
  run("", "", 'Effect.flatMap(Sessions, (sessions) => Effect.all(["a"].map(sessions.read)))'),
  run(
    "",
    'model: Model.deepseek("m", { apiKey: Effect.map(Tenant, Redacted.make) }), resolveModel: () => Effect.map(Tenant, (name) => Model.ollama(name))'
  ),
  // As programs written for the first release have them.
  `const preset: Preset.Preset<Orders> = Preset.make("p", [using(Orders)])
   Host.layer({ presets: [preset], plugins: [ordersPerSession] })`,
  "const options: Host.Options = {}; Host.layer(options); Host.layer(); Host.core()",
  "export const hostOf = <P extends Preset.Any>(presets: Array<P>) => Host.layer({ presets })",
  "export const hostOf = <P extends Preset.Any, Part extends Preset.Part>(options: Host.Options<P, Part>) => Host.layer(options)",
  "export const coreOf = <Part extends Preset.Part>(options: Host.CoreOptions<Part>) => Host.core(options)",
  'ConsoleApp.make({ authenticate: ({ headers }) => Effect.map(Orders, (owner) => (headers.cookie ? { name: "n", owner } : undefined)) })'
]

it("the compiler checks a host's session services and plugins against its presets", () => {
  const files = (name: string, sources: Array<string>) =>
    Object.fromEntries(sources.map((source, index) => [`${name}${index}.ts`, prelude + source]))
  const sources = rejected.map(([, source]) => source)
  expect(
    compile(tempFolder(), { ...files("bad", sources), ...files("good", accepted) }, { declaration: true })
  ).toEqual(
    Object.fromEntries(rejected.map(([message], index) => [`bad${index}.ts`, expect.stringContaining(message)]))
  )
})
