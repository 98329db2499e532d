// Whose key and whose model a request goes out with.
import { expect, it, vi } from "@effect/vitest"
import { Config, ConfigProvider, Context, Effect, Layer, Redacted } from "effect"
import { Host, Model, Models, Preset, Session, Sessions } from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { anthropicServer } from "../../support/anthropicServer.js"
import { chatServer, textOfMessage } from "../../support/chatServer.js"
import { status } from "../../support/modelServer.js"
import { eventsOf, toolOf } from "../../support/sessions.js"

class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}

const sessionServices = ({ owner }) => Layer.succeed(Tenant, owner)
const hostOf = (options, tools = []) =>
  Effect.map(
    Layer.build(Host.layer({ presets: [Preset.make("p", tools)], sessionServices, ...options })),
    Context.get(Sessions)
  )
const withKey = (key: string, name = "KEY") => Effect.withConfigProvider(ConfigProvider.fromMap(new Map([[name, key]])))
const keysSent = ({ headers }) => headers.map((each) => each["x-api-key"] ?? each.authorization.replace("Bearer ", ""))

it.scopedLive.each([
  ["openaiCompatible", chatServer],
  ["anthropic", anthropicServer]
])("an Effect gives %s its key for each request, from the session's services", ([provider, serve]) =>
  Effect.gen(function* () {
    const server = yield* Effect.promise(() => serve())
    const keys = { north: "n1", south: "s1" }
    const apiKey = Effect.map(
      Effect.flatMap(Tenant, (tenant) => Effect.fromNullable(keys[tenant])),
      Redacted.make
    )
    const sessions = yield* hostOf({ model: Model[provider]("m", { baseUrl: server.baseUrl, apiKey }) })
    const [north, south, west] = yield* Effect.forEach(["north", "south", "west"], (owner) => sessions.open({ owner }))
    for (const session of [north, south]) yield* session.prompt("Hi.")
    keys.north = "n2"
    for (const session of [north, south]) yield* session.prompt("Hi.")
    expect((yield* Effect.flip(west.prompt("Hi."))).reason).toBe("authentication")
    expect(keysSent(server)).toEqual(["n1", "s1", "n2", "s1"])
  })
)

it.scopedLive("a key from Config or the environment is each prompter's, unless the model was given a provider", () =>
  Effect.gen(function* () {
    const server = yield* Effect.promise(() => chatServer())
    const named = (name: string, apiKey?) => Model.openaiCompatible(name, { baseUrl: server.baseUrl, apiKey })
    const pinned = named("pinned", Config.redacted("KEY"))
    const models = [
      named("config", Config.redacted("KEY")),
      named("usual"),
      { ...pinned, connect: withKey("own")(pinned.connect) }
    ]
    const sessions = yield* hostOf({ models })
    for (const [{ name: model }, variable] of [
      [models[0], "KEY"],
      [models[1], "BRIDLE_API_KEY"],
      [models[2], "KEY"]
    ]) {
      const session = yield* withKey("opener", variable)(sessions.open({ model }))
      for (const key of ["alice", "bob"]) yield* withKey(key, variable)(session.prompt("Hi."))
    }
    expect(keysSent(server)).toEqual(["alice", "bob", "alice", "bob", "own", "own"])
  })
)

it.scopedLive("the environment's key is used only while it is there, and never for a prompter with another", () =>
  Effect.gen(function* () {
    const server = yield* Effect.promise(() => chatServer())
    yield* Effect.addFinalizer(() => Effect.sync(() => vi.unstubAllEnvs()))
    vi.stubEnv("BRIDLE_API_KEY", "first")
    const sessions = yield* hostOf({ model: Model.openaiCompatible("m", { baseUrl: server.baseUrl }) })
    const session = yield* sessions.open()
    yield* session.prompt("Hi.")
    yield* withKey("alice", "BRIDLE_API_KEY")(session.prompt("Hi."))
    for (const key of ["second", "first"]) {
      vi.stubEnv("BRIDLE_API_KEY", key)
      yield* session.prompt("Hi.")
    }
    expect(keysSent(server)).toEqual(["first", "alice", "second", "first"])
  })
)

it.scopedLive("names the variable that a tenant's key or services lack", () =>
  Effect.gen(function* () {
    const server = yield* Effect.promise(() => chatServer())
    const apiKey = Effect.flatMap(Tenant, (tenant) => Config.redacted(`KEY_${tenant}`))
    const model = Model.openaiCompatible("m", { baseUrl: server.baseUrl, apiKey })
    const session = yield* (yield* hostOf({ model })).open({ owner: "east" })
    expect((yield* Effect.flip(session.prompt("Hi."))).message).toContain("KEY_east is not set.")
    const lacking = yield* hostOf({ model, sessionServices: () => Layer.effectDiscard(Config.redacted("CRM")) })
    expect((yield* Effect.flip(lacking.open({ owner: "east" }))).message).toContain("CRM is not set.")
  })
)

it.scopedLive("one key's rate limit neither holds up another's requests nor shows them its message", () =>
  Effect.gen(function* () {
    const limited = status(429, { error: { message: "north is over its quota" } }, { "retry-after": "86400" })
    const server = yield* Effect.promise(() =>
      chatServer(({ messages }) => (textOfMessage(messages.at(-1)) === "north" ? limited : "Fine."))
    )
    const apiKey = Effect.map(Tenant, Redacted.make)
    const sessions = yield* hostOf({ model: Model.openaiCompatible("m", { baseUrl: server.baseUrl, apiKey }) })
    const say = (owner: string) => Effect.flatMap(sessions.open({ owner }), (session) => session.prompt(owner))
    for (const _ of [1, 2]) expect((yield* Effect.flip(say("north"))).reason).toBe("busy")
    expect((yield* say("south")).text).toBe("Fine.")
    expect(keysSent(server)).toEqual(["north", "south"])
  })
)

it.scoped("resolveModel runs for each session, and each definition connects once", () =>
  Effect.gen(function* () {
    const [resolved, connected] = [[], []]
    const modelOf = (tenant: string) => {
      const model = ScriptedModel.make(({ messages }) => (messages.length === 1 ? { tool: "aside" } : tenant))
      return { ...model, connect: Effect.tap(model.connect, () => void connected.push(tenant)) }
    }
    const byTenant = { north: modelOf("north"), south: modelOf("south") }
    const resolveModel = () => Effect.map(Tenant, (tenant) => (resolved.push(tenant), byTenant[tenant]))
    const aside = toolOf("aside", () => Effect.asVoid(Effect.flatMap(Models, (models) => models.get("theirs"))))
    const sessions = yield* hostOf({ resolveModel }, [aside])
    for (const owner of ["north", "south", "north"]) {
      const turn = Effect.flatMap(sessions.open({ owner, model: "theirs" }), (session) => session.prompt("Hi."))
      expect((yield* Effect.scoped(turn)).text).toBe(owner)
    }
    expect([resolved, connected]).toEqual([
      ["north", "south", "north"],
      ["north", "south"]
    ])
  })
)

it.scoped("a session's own definition is its subagents' too, is needed to resume, and a clash of names is told", () =>
  Effect.gen(function* () {
    const warnings = []
    const [hosts, shadowed, own] = ["host", "shadowed", "own"].map((text) => ScriptedModel.make(() => text))
    const onNotice = ({ text }) => Effect.sync(() => warnings.push(text))
    const sessions = yield* hostOf({ model: hosts, models: [shadowed, hosts], onNotice })
    expect(warnings).toEqual([expect.stringContaining("Two different models are named scripted/model")])

    const [plain, session] = [yield* sessions.open({ model: hosts }), yield* sessions.start({ model: own })]
    const texts = yield* Effect.forEach([plain, session, yield* sessions.delegate(session)], (each) =>
      each.prompt("Hi.")
    )
    expect(texts.map(({ text }) => text)).toEqual(["host", "own", "own"])
    expect(warnings[1]).toContain("both named scripted/model")
    expect([plain, session].map((each) => eventsOf(each, "model/selected")[0].unregistered)).toEqual([undefined, true])
    expect(session.unloadable).toBe(false)

    yield* session.close()
    for (const load of [sessions.revive(session.id), sessions.fork(session.id, { model: own.name })]) {
      expect((yield* Effect.flip(load)).reason).toBe("not-resumable")
    }
    expect((yield* Effect.flip(sessions.resume(session.id, { model: "no/such" }))).reason).toBe("unknown-model")
    expect((yield* (yield* sessions.resume(session.id, { model: own })).prompt("Hi.")).text).toBe("own")
  })
)
