import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema, Stream } from "effect"
import * as Dynamic from "../../src/dynamic.js"
import * as Hooks from "../../src/hooks.js"
import * as Bridle from "../../src/index.js"
import { Approval, Host, Model, Persona, Preset, Session, SessionEvent, Sessions, Tool } from "../../src/index.js"
import * as Mcp from "../../src/mcp.js"
import * as Fakes from "../../src/testing.js"
import { FakeAttachments, FakePresets, FakeSessionStore, ScriptedModel } from "../../src/testing.js"
import { Webhooks } from "../../src/webhooks.js"
import { tempFolder } from "../support/files.js"
import { resultsOf, toolOf } from "../support/sessions.js"

const tags = { ...Bridle, ...Mcp, ...Hooks, ...Dynamic, Webhooks }
const services = [
  "Models",
  "SessionStore",
  "Attachments",
  "Shell",
  "Presets",
  "Approval",
  "Questions",
  "McpSupervisor",
  "McpConnector",
  "HookRunner",
  "DynamicRunner",
  "Webhooks"
]
const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64"
)
const plain = Preset.make("plain", [])

it.scoped.each(services)("one line puts a fake in the place of %s", (name) =>
  Effect.gen(function* () {
    const fake = (name === "Models" ? ScriptedModel : Fakes[`Fake${name}`]).make()
    let built
    const host = yield* Layer.build(
      Host.layer({ overrides: Layer.tap(fake.layer, (context) => Effect.sync(() => (built = context))) })
    )
    expect(Context.get(host, tags[name])).toBe(Context.get(built, tags[name]))
  })
)

it.scoped("of several overrides the later wins, and a scripted model answers for any name", () => {
  const [first, second] = [ScriptedModel.make(["First."]), ScriptedModel.make(["Second."])]
  const presets = [Preset.make("p", [], { model: "anthropic/any" })]
  return Effect.gen(function* () {
    expect((yield* (yield* Sessions.open()).prompt("Hi.")).text).toBe("Second.")
  }).pipe(
    Effect.provide(Host.layer({ model: Model.ollama("unused"), presets, overrides: [first.layer, second.layer] }))
  )
})

it.scoped("the core runs the standard preset on the public live layers", () => {
  const home = tempFolder()
  const model = ScriptedModel.make([{ tool: "read", input: { file_path: "a.txt" } }, "Read."])
  const host = Host.core().pipe(
    Layer.provide([Mcp.McpSupervisorLive.layer(), Hooks.HookRunnerLive.layer]),
    Layer.provide([Bridle.ModelsLive.layer({ model }), Mcp.McpConnectorLive.layer]),
    Layer.provide([
      Approval.layerUnavailable,
      Bridle.AttachmentsLive.layer,
      Bridle.JobsLive.layer,
      Bridle.PresetsLive.layer(),
      Bridle.QuestionsLive.layer,
      Bridle.SessionStoreLive.layer,
      Bridle.ShellLive.layer,
      Dynamic.DynamicRunnerLive.layer
    ]),
    Layer.provide(Host.settings({ home, workspace: tempFolder({ "a.txt": "apples" }) }))
  )
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    yield* session.prompt("Read a.txt.")
    expect(resultsOf(session)).toEqual([expect.stringContaining("apples")])
    expect(yield* Effect.provide(Sessions.list(), Host.layer({ home }))).toMatchObject([{ title: session.title }])
    expect(session.title).toBe("Read a.txt.")
  }).pipe(Effect.provide(host))
})

it.scoped("an answerer has the services of the session that asks, never those around the host", () => {
  class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
  const answerer = Approval.layer(({ sessionId }) =>
    Effect.map(Effect.all([Tenant, Session]), ([tenant, { id }]) => ({
      outcome: "rejected",
      feedback: `${tenant} ${id === sessionId}`
    }))
  )
  const model = ScriptedModel.make(({ messages }) => (messages.length === 1 ? { tool: "pay" } : "Done."))
  const presets = [Preset.make("p", [toolOf("pay", Effect.succeed, { access: "external" })])]
  const host = Layer.provide(Host.layer({ model, presets, overrides: answerer }), Layer.succeed(Tenant, "outer"))
  const resultIn = (open) =>
    Effect.map(
      Effect.tap(open, (session) => session.prompt("Pay.")),
      resultsOf
    )
  return Effect.gen(function* () {
    for (const tenant of ["north", "south"]) {
      const results = yield* resultIn(Effect.provideService(Sessions.open(), Tenant, tenant))
      expect(results).toEqual([expect.stringContaining(`${tenant} true`)])
    }
    const session = yield* Effect.tap(Sessions.open(), (session) => session.prompt("Pay."))
    expect(session.log.find(SessionEvent.is("approval/decided")).data.outcome).toBe("unavailable")
  }).pipe(Effect.provide(host))
})

it.effect("the fake store and attachments outlive a host, and the store can fail", () =>
  Effect.gen(function* () {
    const [store, attachments] = [FakeSessionStore.make(), FakeAttachments.make()]
    const model = ScriptedModel.make(() => "Seen.")
    const onHost = (layer, program) =>
      Effect.provide(
        Effect.scoped(program),
        Host.layer({ model, presets: [plain], overrides: [layer, attachments.layer] })
      )
    const look = (session) => session.prompt({ text: "Look.", images: [{ bytes: png }] })

    yield* onHost(store.layer, Effect.flatMap(Sessions.open({ id: "a" }), look))
    yield* onHost(store.layer, Effect.flatMap(Sessions.revive("a"), look))
    expect(store.sessions[0].events.filter(SessionEvent.is("turn/end"))).toHaveLength(2)
    expect([...attachments.images.values()]).toMatchObject([{ mediaType: "image/png" }])

    const copy = FakeSessionStore.make(store.sessions)
    expect((yield* onHost(copy.layer, Sessions.resume("a"))).turn).toBe(2)
    yield* copy.update({ down: true })
    const failed = yield* Effect.flip(onHost(copy.layer, Effect.flatMap(Sessions.resume("a"), look)))
    expect(failed).toMatchObject({ _tag: "StoreError", reason: "unavailable" })
  })
)

it.scoped("a fake preset stands in for standard, and an update reaches new sessions alone", () => {
  const standard = (persona: string) => Preset.make("standard", [Persona.make(persona)])
  const presets = FakePresets.make([standard("Old.")])
  const model = ScriptedModel.make(({ system }) => system)
  return Effect.gen(function* () {
    const before = yield* Sessions.open()
    yield* presets.update(standard("New."))
    const after = yield* Sessions.open()
    expect([(yield* before.prompt("?")).text, (yield* after.prompt("?")).text]).toEqual(["Old.", "New."])
    expect(yield* Sessions.live).toEqual([before, after])
    expect(yield* Effect.flip(Sessions.open({ preset: "minimal" }))).toMatchObject({ reason: "not-found" })
    const [end] = yield* after
      .eventsFrom(0)
      .pipe(Stream.filter(SessionEvent.is("turn/end")), Stream.take(1), Stream.runCollect)
    expect(end.data.reason.kind).toBe("completed")
  }).pipe(Effect.provide(Host.layer({ model, overrides: presets.layer })))
})

it("refuses parameters that a model could not be told of", () => {
  const tool = (parameters) => Tool.make("t", { description: "", parameters, execute: () => Effect.void })
  const either = Schema.Union(Schema.Struct({ a: Schema.String }), Schema.Struct({ b: Schema.String }))
  for (const schema of [Schema.String, Schema.Array(Schema.String), either]) {
    expect(() => tool(schema)).toThrow('The parameters of tool "t" must be a Schema.Struct.')
  }
  for (const schema of [Schema.Struct({}), Schema.Unknown, Schema.Object, Schema.Void]) {
    expect(tool(schema).spec.parameters).toEqual({ type: "object", properties: {} })
  }
})
