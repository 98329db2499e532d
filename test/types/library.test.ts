import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const prelude = `
import { Context, Effect, Layer, Schema, Stream } from "effect"
import { Approval, Bash, Host, Plugin, Preset, Registry, Session, SessionEvent, Sessions, Tool } from "bridle"
import { FakeApproval, FakePresets, FakeShell, ScriptedModel } from "bridle/testing"
import { WebhookRule } from "bridle/webhooks"
class Orders extends Context.Tag("Orders")<Orders, string>() {}
class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
const orders = Preset.make("p", [Bash.plugin, Tool.make("t", { description: "", parameters: Schema.Struct({}), execute: () => Orders })])
const asking = <R>(effect: Effect.Effect<unknown, never, R>) => Approval.layer(() => Effect.as(effect, { outcome: "rejected" }))
const start = <A, E>(host: Layer.Layer<A, E>) => host
`

const accepted = [
  `start(Host.layer({ overrides: asking(Effect.all([Tenant, Session])) }))`,
  `start(Host.layer({ presets: [orders], overrides: [Layer.succeed(Orders, ""), FakeShell.make().layer] }))`,
  `const options: Host.Options = { limits: { maxSteps: 1 } }; start(Host.layer(options))`,
  `const config: Plugin.ConfigOf<typeof Bash.plugin> = {}; Bash.plugin.with(config)`,
  `Effect.map(Session, ({ events }) => Stream.map(Stream.filter(events, SessionEvent.is("tool/call")), ({ data }) => data.name.length))`,
  `Effect.map(Session, ({ log }) => log.find(SessionEvent.is("turn/end"))?.data.reason.kind)`,
  `declare module "bridle" { interface ExtensionPoints { "team/ping": { input: number; output: string } } }
   Registry.on("team/ping", (n) => Effect.succeed(n.toFixed()))`,
  `declare module "bridle/webhooks" { interface WebhookEvents { shop: { name: string; payload: {}; total: number } } }
   WebhookRule.make({ id: "a", kind: "shop", run: ({ event }) => void event.total.toFixed() })`
]

const rejected = [
  [
    "'Orders' is not assignable to type 'never'",
    `start(Host.layer({ overrides: [asking(Orders), FakeShell.make().layer] }))`
  ],
  ["'Orders' is not assignable to type 'never'", `start(Host.layer({ overrides: FakePresets.make([orders]).layer }))`],
  [
    "'Presets' is not assignable to type 'never'",
    `start(Host.core().pipe(Layer.provide([ScriptedModel.make().layer, FakeApproval.make().layer, FakeSessionStore.make().layer, FakeAttachments.make().layer]), Layer.provide(Host.settings())))
    import { FakeAttachments, FakeSessionStore } from "bridle/testing"`
  ],
  ["Property 'fromPart' does not exist", "Plugin.fromPart"],
  ["Property 'describeParseError' does not exist", "Tool.describeParseError"]
]

it("accepts what teams write, and names what is missing", () => {
  const sources = [...accepted, ...rejected.map(([, source]) => source)]
  const errors = compile(
    tempFolder(),
    Object.fromEntries(sources.map((source, index) => [`${index}.ts`, prelude + source]))
  )
  expect(errors).toEqual(
    Object.fromEntries(
      rejected.map(([message], index) => [`${accepted.length + index}.ts`, expect.stringContaining(message)])
    )
  )
})

it("a project with `declaration` on can export what it infers from Bridle", () => {
  const values = `
    import { Effect, Schema, Stream } from "effect"
    import * as B from "bridle"
    import * as Dynamic from "bridle/dynamic"
    import * as Hooks from "bridle/hooks"
    import * as Mcp from "bridle/mcp"
    import { WebhookRule, WebhooksLive } from "bridle/webhooks"
    const tool = B.Tool.make("t", { description: "", parameters: Schema.Struct({}), execute: () => B.Session })
    const preset = B.Preset.make("p", [tool])
    export const all = {
      made: { tool, preset, host: B.Host.layer({ presets: [preset] }), core: B.Host.core(), model: B.Model.ollama("") },
      plugins: [B.Persona.make(""), B.Bash.plugin, B.Instructions.plugin, B.AutoCompaction.plugin, Dynamic.tools] as const,
      extensions: [Mcp.server({ serverName: "a", command: "a" }), Hooks.usual([]), Hooks.codex, Hooks.skills] as const,
      listener: B.Registry.on("tools/result", () => B.Session),
      event: B.SessionEvent.define("a/b", Schema.String, { ignorable: true }),
      message: B.Message.userMessage(""),
      session: Effect.map(B.Sessions.open(), (session) => ({ ...session, call: session.callTool("", {}, { caller: "" }) })),
      calls: Effect.map(B.Session, ({ events }) => Stream.filter(events, B.SessionEvent.is("tool/call"))),
      webhooks: [WebhooksLive.layer(), WebhookRule.make({ id: "a", kind: "github", run: () => null })] as const
    }`
  const folder = tempFolder()
  // It imports nothing from Bridle, so the compiler has to find each name by itself.
  const user = `import { all } from "./values.js"\nexport const inferred = { ...all }`
  expect(compile(folder, { "values.ts": values, "user.ts": user }, { declaration: true })).toEqual({})
  expect(fs.readFileSync(path.join(folder, "out/user.d.ts"), "utf8")).toContain('import("bridle").PresetDefinition')
})
