import * as fs from "node:fs"
import { setTimeout } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as TestClock from "effect/TestClock"
import { Host, Message, Preset, SessionEvent, Sessions, SessionStore, StoreError, Tool } from "../../../src/index.js"
import * as MemoryStore from "../../../src/layers/store/MemoryStore.js"
import { InboxLive, SessionGateway, SessionGatewayLive } from "../../../src/server.js"
import { ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"

const pause = Effect.promise(() => setTimeout(5))
const until = <E>(done: Effect.Effect<boolean, E>) => Effect.repeat(Effect.zipRight(pause, done), { until: (is) => is })
const asked = (model: ScriptedModel.ScriptedModel, count: number) =>
  until(Effect.sync(() => model.requests.length >= count))
const hang = () => Effect.never

const serve = Effect.fnUntraced(function* (
  model: ScriptedModel.ScriptedModel,
  home: string,
  drain = 0,
  store: Layer.Layer<never> = Layer.empty
) {
  const slow = Tool.make("slow", {
    description: "Takes two seconds.",
    parameters: Schema.Struct({}),
    access: "read",
    execute: () => Effect.as(Effect.sleep("2 seconds"), "Slept.")
  })
  const scope = yield* Effect.acquireRelease(Scope.make(), Scope.close)
  const host = Host.layer({
    home,
    workspace: "/",
    model,
    overrides: Layer.merge(InboxLive.layer(), store),
    presets: [Preset.make("p", [slow])]
  })
  const services = yield* Layer.buildWithScope(Layer.provideMerge(SessionGatewayLive.layer({ drain }), host), scope)
  const [{ call }, sessions] = [Context.get(services, SessionGateway), Context.get(services, Sessions)]
  const events = Effect.suspend(() => Effect.map(sessions.read("s"), (stored) => stored.events))
  const ends = Effect.map(events, (all) => all.filter(SessionEvent.is("turn/end")).map(({ data }) => data.reason.kind))
  const prompt = (text: string) => call("s", "prompt", { content: [{ type: "text", text }] })
  return {
    call,
    sessions,
    ends,
    prompt,
    begin: Effect.zipRight(call("s", "create", {}), prompt("Work.")),
    logs: (type: string) => until(Effect.map(events, (all) => all.some((event) => event.type === type))),
    ended: (count: number) => Effect.zipRight(until(Effect.map(ends, ({ length }) => length >= count)), ends),
    stop: Scope.close(scope, Exit.void)
  }
})

/** What a `kill -9` at this moment would leave. */
const crashed = (home: string) => {
  const copy = tempFolder()
  fs.cpSync(`${home}/sessions`, `${copy}/sessions`, { recursive: true })
  return copy
}

const said = (model: ScriptedModel.ScriptedModel) =>
  model.requests
    .at(-1)
    ?.messages.flatMap((message) => (message.role === "assistant" ? [] : [Message.textOf(message.content)]))

const drained = Effect.gen(function* () {
  const [home, model] = [tempFolder(), ScriptedModel.make([{ tool: "slow" }, "Done."])]
  const first = yield* serve(model, home, 5_000)
  yield* Effect.zipRight(first.begin, first.logs("tool/start"))
  const stopping = yield* Effect.fork(first.stop)
  yield* until(
    Effect.zipRight(
      TestClock.adjust(100),
      Effect.map(Fiber.poll(stopping), ({ _tag }) => _tag === "Some")
    )
  )
  expect(model.requests).toHaveLength(1)
  return { home, model }
})

it.scoped("lets the running step finish, and the next server goes on with the same turn", () =>
  Effect.gen(function* () {
    const { home, model } = yield* drained
    expect(yield* (yield* serve(model, home)).ended(1)).toEqual(["completed"])
    expect(said(model)).toEqual(["Work.", "Slept."])
  })
)

it.scoped("starts nothing of a paused turn in a program that resumes it, or after a day", () =>
  Effect.gen(function* () {
    const { home, model } = yield* drained
    const host = Host.layer({ home: crashed(home), model, presets: [Preset.make("p", [])] })
    yield* Effect.provide(Effect.scoped(Effect.flatMap(Sessions.resume("s"), ({ idle }) => idle)), host)
    yield* TestClock.adjust("25 hours")
    const next = yield* serve(model, home)
    yield* next.call("s", "attend", { startQueue: false })
    expect(yield* next.ends).toEqual(["interrupted"])
    expect(model.requests).toHaveLength(1)
  })
)

it.scoped("goes on with a note after a crash, ahead of the queue", () =>
  Effect.gen(function* () {
    const [home, model] = [tempFolder(), ScriptedModel.make([hang, "Done.", "Tidied."])]
    const first = yield* serve(model, home)
    yield* Effect.all([first.begin, asked(model, 1), first.prompt("Tidy.")])
    expect(yield* (yield* serve(model, crashed(home))).ended(3)).toEqual(["interrupted", "completed", "completed"])
    expect(said(model)).toEqual(["Work.", expect.stringContaining("was interrupted"), "Tidy."])
  })
)

it.scoped("gives up a turn that keeps crashing", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make(hang)
    let home = tempFolder()
    yield* (yield* serve(model, home)).begin
    for (let requests = 1; requests <= 4; requests++) {
      yield* asked(model, requests)
      const next = yield* serve(model, (home = crashed(home)))
      if (requests === 4) yield* next.logs("turn/abandoned")
    }
    expect(model.requests).toHaveLength(4)
  })
)

it.scoped("owes nothing for a turn that a person stopped, before or after it was cut, or that a program started", () =>
  Effect.gen(function* () {
    const [home, model] = [tempFolder(), ScriptedModel.make(hang)]
    const { begin, prompt, call, sessions } = yield* serve(model, home)
    yield* Effect.all([begin, asked(model, 1), call("s", "stop", {})])
    expect(yield* sessions.pending()).toEqual([])

    yield* Effect.all([prompt("Again."), asked(model, 2)])
    yield* (yield* sessions.revive("s")).close()
    expect(yield* sessions.pending()).toMatchObject([{ pending: { owed: { cut: true } } }])
    yield* call("s", "stop", {})
    expect(yield* sessions.pending()).toEqual([])

    yield* Effect.all([(yield* sessions.revive("s")).followup("Mine."), asked(model, 3)])
    expect(yield* sessions.pending()).toEqual([])
  })
)

it.scoped("goes on once a store that failed its turn is back", () =>
  Effect.gen(function* () {
    let away = false
    const inner = Context.get(yield* Layer.build(MemoryStore.layer), SessionStore)
    const append: typeof inner.append = (...args) =>
      Effect.suspend(() => (away ? new StoreError({ reason: "unavailable", message: "Away." }) : inner.append(...args)))
    const model = ScriptedModel.make([() => ((away = true), { tool: "slow" }), "Done."])
    const server = yield* serve(model, tempFolder(), 0, Layer.succeed(SessionStore, { ...inner, append }))
    yield* Effect.all([server.begin, asked(model, 1), Effect.flatMap(server.sessions.revive("s"), ({ idle }) => idle)])
    away = false
    yield* until(
      Effect.zipRight(
        TestClock.adjust(500),
        Effect.sync(() => model.requests.length === 2)
      )
    )
    expect(yield* server.ended(2)).toEqual(["error", "completed"])
  })
)
