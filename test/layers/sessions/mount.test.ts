import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { Approval, Host, Plugin, Preset, Registry, Session, Sessions } from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { eventsOf, resultsOf, standing, toolOf } from "../../support/sessions.js"

class Counter extends Context.Tag("Counter")<Counter, { count: number }>() {}
class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}

const counterLayer = Layer.sync(Counter, () => ({ count: 0 }))
const count = toolOf("count", () => Effect.map(Counter, (counter) => ++counter.count))

const onHost = (presets: Array<Preset.Any>, body, options = {}) => {
  const model = ScriptedModel.make(({ messages }) => (messages.at(-1).role === "user" ? { tool: "count" } : "Done."))
  return Effect.gen(body).pipe(Effect.scoped, Effect.provide(Host.layer({ model, presets, ...options })))
}

const countIn = (preset: string) =>
  Effect.flatMap(Sessions.open({ preset }), (session) =>
    Effect.map(session.prompt("Count."), () => resultsOf(session)[0])
  )

describe("instances", () => {
  it.effect("are one per preset from a standing part, and one per session from a session part", () => {
    const shared = Plugin.make({ name: "counter", standing: counterLayer })
    const own = Plugin.make({ name: "counter", session: counterLayer })
    const presets = [
      Preset.make("a", [shared, count]),
      Preset.make("b", [shared, count]),
      Preset.make("c", [own, count])
    ]
    return onHost(presets, function* () {
      expect(yield* Effect.forEach(["a", "a", "b", "a", "c", "c"], countIn)).toEqual(["1", "2", "1", "3", "1", "1"])
    })
  })

  it.effect("are built once, however many sessions race for them, and stay with no session", () => {
    let builds = 0
    const slow = standing(
      Effect.zipRight(
        Effect.yieldNow(),
        Effect.sync(() => builds++)
      )
    )
    return onHost([Preset.make("a", [slow])], function* () {
      yield* Effect.scoped(Effect.all(Effect.replicate(Sessions.open(), 50), { concurrency: "unbounded" }))
      yield* Sessions.open()
      expect(builds).toBe(1)
    })
  })

  it.effect("take nothing from whoever opened the first session", () => {
    let seen
    const nosy = standing(
      Effect.map(Effect.all([Tenant, Counter].map(Effect.serviceOption)), (found) => (seen = found))
    )
    return onHost([Preset.make("a", [nosy])], function* () {
      yield* Sessions.open().pipe(Effect.provideService(Tenant, "north"), Effect.provideService(Counter, { count: 0 }))
      expect(seen).toEqual([Option.none(), Option.none()])
    })
  })
})

it.effect("a preset sees neither the tools nor the events of another, and the host's plugins see both", () => {
  const heard: Array<string> = []
  const listen = (who: string) =>
    Registry.on("agent/turn-end", () => Effect.map(Session, ({ preset }) => void heard.push(`${who} heard ${preset}`)))
  const presetOf = (id: string) => Preset.make(id, [standing(listen(id)), toolOf(`only_${id}`, Effect.succeed)])
  return onHost(
    [presetOf("a"), presetOf("b")],
    function* () {
      const results = yield* Effect.forEach(["a", "b"], countIn)
      expect(results.map((text) => /tools are: (.*)\./.exec(text)[1])).toEqual(["only_a", "only_b"])
      expect(heard).toEqual(["host heard a", "a heard a", "host heard b", "b heard b"])
    },
    { plugins: [standing(listen("host"))] }
  )
})

it.effect("the nearest registration of a name wins, until its scope closes", () => {
  const named = (text: string) => toolOf("count", () => Effect.succeed(text))
  return onHost(
    [Preset.make("a", [named("preset")]), Preset.make("b", [])],
    function* () {
      expect(yield* countIn("b")).toBe("host")
      const session = yield* Sessions.open()
      yield* Effect.scoped(Effect.zipRight(session.registry.tool(named("session")), session.prompt("Go.")))
      yield* session.prompt("Go.")
      expect(resultsOf(session)).toEqual(["session", "preset"])
    },
    { plugins: [named("host")] }
  )
})

describe("a fault that a cast hid from the compiler is refused at mount, and leaves nothing behind", () => {
  it.effect.each([
    ["provides host service Approval", { standing: Approval.layerUnavailable }],
    ["provides host service Approval", { session: Approval.layerUnavailable }],
    ["waiting for Counter", { standing: Layer.effectDiscard(Counter) }],
    ["waiting for Counter", { needs: [Counter] }],
    ["captures per-session service Session", { standing: Layer.effectDiscard(Session) }],
    ["captures per-session service Tenant", { standing: Layer.effectDiscard(Tenant) }],
    ["provides per-session service Tenant", { standing: Layer.succeed(Tenant, "north") }]
  ] as const)("%s", ([message, parts]) => {
    let open = 0
    const resource = Layer.scopedDiscard(
      Effect.acquireRelease(
        Effect.sync(() => open++),
        () => Effect.sync(() => open--)
      )
    )
    const earlier = Plugin.make({ name: "earlier", ["session" in parts ? "session" : "standing"]: resource })
    const faulty = Plugin.make({ name: "faulty", ...parts } as never) as Plugin.Plugin
    return onHost([Preset.make("a", [earlier, faulty])], function* () {
      const error = yield* Effect.flip(Effect.provideService(Sessions.open(), Tenant, "north"))
      expect(error).toMatchObject({ _tag: "PresetError", message: expect.stringContaining(message) })
      expect([open, yield* Sessions.list()]).toEqual([0, []])
    })
  })
})

it.effect("recompose works on a blank session only, and resume uses the last selection", () => {
  const broken = Preset.make("broken", [standing(Effect.fail("no"))])
  const presets = [Preset.make("a", []), Preset.make("b", [toolOf("count", () => Effect.succeed("b"))]), broken]
  return onHost(presets, function* () {
    const session = yield* Sessions.open()
    expect(yield* Effect.flip(session.recompose("broken"))).toMatchObject({ reason: "invalid" })
    expect(session.preset).toBe("a")
    yield* Effect.zipRight(session.recompose("b"), session.prompt("Go."))
    expect([resultsOf(session), eventsOf(session, "agent-preset/selected")]).toEqual([["b"], [{ agentPreset: "b" }]])
    expect(yield* Effect.flip(session.recompose("a"))).toMatchObject({ reason: "locked" })
    yield* session.close()
    expect((yield* Sessions.resume(session.id)).tools.map(({ name }) => name)).toEqual(["count"])
  })
})
