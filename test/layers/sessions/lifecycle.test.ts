import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import * as Supervisor from "effect/Supervisor"
import {
  Host,
  Message,
  Plugin,
  Preset,
  Registry,
  Session,
  SessionEvent,
  Sessions,
  SessionStore,
  Shell,
  StoreError
} from "../../../src/index.js"
import { FakeSessionStore, ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf, gate, inSession, resultsOf, toolOf, userTexts } from "../../support/sessions.js"

const echo = toolOf("echo", Effect.succeed)

it.live("closing in mid-turn leaves no process, fiber, registration or folder", () =>
  Effect.gen(function* () {
    const held = gate()
    const supervisor = yield* Supervisor.track
    let pids: Array<number> = []
    const busy = toolOf("busy", () =>
      Effect.gen(function* () {
        const argv = ["sh", "-c", "sleep 600 & echo $$ $!; wait"] as const
        const child = yield* (yield* Shell).spawn({ argv, cwd: ".", confinement: "none" })
        pids = String(Buffer.from(Option.getOrThrow(yield* Stream.runHead(child.stdout))))
          .split(" ")
          .map(Number)
        yield* held.pass
      })
    )
    const perSession = Plugin.make({
      name: "per-session",
      session: Layer.scopedDiscard(Effect.zipRight(Registry.tool(echo), Effect.forkScoped(Effect.never)))
    })
    const isRunning = (pid: number) => {
      const stat = `/proc/${pid}/stat`
      if (fs.existsSync("/proc/self")) return fs.existsSync(stat) && !/\) Z /.test(fs.readFileSync(stat, "utf8"))
      return Effect.runSync(Effect.isSuccess(Effect.try(() => process.kill(pid, 0))))
    }

    yield* Effect.gen(function* () {
      yield* Effect.scoped(Sessions.open())
      const fibersBefore = (yield* supervisor.value).length
      const session = yield* Sessions.open()
      const turn = yield* Effect.fork(session.prompt("Go."))
      yield* held.reached
      const folder = yield* session.tempDir
      expect(pids.map(isRunning)).toEqual([true, true])
      expect(session.tools.map(({ name }) => name)).toEqual(["busy", "echo"])

      yield* session.close()
      expect((yield* Fiber.join(turn)).stopReason).toBe("aborted")
      yield* Effect.yieldNow()
      expect(pids.map(isRunning)).toEqual([false, false])
      expect((yield* supervisor.value).length).toBeLessThanOrEqual(fibersBefore)
      expect(session.tools.map(({ name }) => name)).toEqual(["busy"])
      expect(fs.existsSync(folder)).toBe(false)
      expect(yield* Sessions.get(session.id)).toEqual(Option.none())
      expect(yield* Effect.flip(session.prompt("More."))).toMatchObject({ reason: "closed" })
    }).pipe(
      Effect.scoped,
      Effect.provide(
        Host.layer({ model: ScriptedModel.make([{ tool: "busy" }]), presets: [Preset.make("p", [busy, perSession])] })
      ),
      Effect.supervised(supervisor)
    )
  })
)

describe("a stored session", () => {
  it.effect("resumes on another host with its history, permissions, model and queued context", () =>
    Effect.gen(function* () {
      const home = tempFolder()
      const other = ScriptedModel.make([{ tool: "echo" }, "One.", "Two."], { name: "scripted/other" })
      const host = Host.layer({
        home,
        model: ScriptedModel.make([]),
        models: [other],
        presets: [Preset.make("p", [echo])]
      })
      const first = yield* Effect.gen(function* () {
        const session = yield* Sessions.open({ model: other.name, permission: "read-only", rules: { deny: ["x"] } })
        yield* Effect.zipRight(session.prompt("a"), session.inject("aside"))
        return session
      }).pipe(Effect.scoped, Effect.provide(host))

      yield* Effect.gen(function* () {
        const session = yield* Sessions.resume(first.id)
        expect([session.history, session.permissions, session.usage]).toEqual([
          first.history,
          first.permissions,
          first.usage
        ])
        expect((yield* session.prompt("b")).text).toBe("Two.")
        expect(userTexts(other.requests[2])).toEqual(["a", "aside", "b"])
      }).pipe(Effect.scoped, Effect.provide(host))
    })
  )

  it.effect("is live once at most, and can be listed, forked and deleted", () =>
    inSession([], ["One.", "Two."], function* (session, model) {
      yield* session.setPermissions({ network: "off" })
      yield* session.prompt("a")
      expect(yield* Effect.flip(Sessions.resume(session.id))).toMatchObject({ reason: "already-open" })

      const fork = yield* Sessions.fork(session.id, { title: "Other way" })
      yield* fork.prompt("b")
      expect(userTexts(model.requests[1])).toEqual(["a", "b"])
      expect([fork.header.parentSession, fork.permissions.network]).toEqual([session.id, "off"])
      expect(session.history).toHaveLength(2)
      expect((yield* Sessions.list()).map(({ title }) => title).sort()).toEqual(["Other way", "a"])

      const { delegate } = yield* Sessions
      yield* delegate(yield* delegate(session))
      yield* Sessions.delete(session.id)
      expect((yield* Sessions.list({ subagents: true })).map(({ id }) => id)).toEqual([fork.id])
      expect(session.status).toBe("closed")
      expect(yield* Effect.flip(Sessions.read(session.id))).toMatchObject({ reason: "not-found" })
      expect((yield* Sessions.read(fork.id)).events).toEqual(fork.log)
    })
  )

  it.effect("that is forked in mid-call gives the fork the restrictions made since that call began", () => {
    const held = gate()
    return inSession([toolOf("slow", () => held.pass)], [{ tool: "slow" }], function* (session) {
      yield* Effect.fork(session.prompt("a"))
      yield* held.reached
      yield* session.setPermissions({ permission: "read-only", rules: { deny: ["slow"] } })
      const fork = yield* Sessions.fork(session.id)
      expect([fork.permissions, fork.history.length]).toEqual([session.permissions, 1])
      expect(fork.log.map(({ seq }) => seq)).toEqual([...fork.log.keys()])
    })
  })

  it.effect("keeps the host's limit where its own is undefined, and refuses one that is no count", () =>
    inSession(
      [],
      [],
      function* () {
        const session = yield* Sessions.open({ limits: { tokenBudget: undefined, maxSteps: 3 } })
        expect(session.limits).toMatchObject({ tokenBudget: 50, maxSteps: 3 })
        const { message } = yield* Effect.flip(Sessions.open({ limits: { maxSteps: NaN } }))
        expect(message).toContain("limits.maxSteps")
      },
      { limits: { tokenBudget: 50 } }
    )
  )

  it.effect.each([true, false])("with an unknown event whose ignorable is %s", (ignorable) =>
    inSession([], [], function* (session) {
      yield* session.append(SessionEvent.define("team/note", Schema.String, { ignorable }), "hello")
      yield* session.close()
      expect((yield* Sessions.read(session.id)).events.at(-1).data).toBe("hello")
      const resumed = yield* Effect.either(Sessions.resume(session.id))
      expect(resumed).toMatchObject(ignorable ? { _tag: "Right" } : { left: { reason: "not-resumable" } })
    })
  )

  it.effect("rebuilds replaced history, and never parts a call from its result", () =>
    inSession([echo], [{ tool: "echo" }, "Done."], function* (session) {
      yield* session.prompt("a")
      const summary = [Message.pluginMessage("test", "summary")]
      expect((yield* Effect.flip(session.replaceHistory({ start: 0, count: 2 }, summary))).message).toContain(
        "part a call"
      )
      yield* Effect.zipRight(session.replaceHistory({ start: 0, count: 3 }, summary), session.close())
      const resumed = yield* Sessions.resume(session.id)
      expect(resumed.history.map(({ content }) => Message.textOf(content))).toEqual(["summary", "Done."])
      expect(eventsOf(resumed, "tool/result")).toHaveLength(1)
    })
  )
})

it.scoped("demands a per-session service of whoever opens or resumes, and gives each session its own", () => {
  class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
  const preset = Preset.make("p", [toolOf("who", () => Tenant)])
  const model = ScriptedModel.make(({ messages }) => (messages.at(-1).role === "user" ? { tool: "who" } : "Done."))
  return Effect.gen(function* () {
    const sessions = yield* Effect.forEach(["north", "south"], (name) =>
      Effect.provideService(Sessions.open({ preset }), Tenant, name)
    )
    yield* Effect.forEach(sessions, (session) => Effect.provideService(session.prompt("Who?"), Tenant, "caller"))
    expect(sessions.map(resultsOf)).toEqual([["north"], ["south"]])
    yield* sessions[0].close()
    expect((yield* Effect.flip(Sessions.resume(sessions[0].id))).message).toContain("opened with Tenant")
  }).pipe(Effect.provide(Host.layer({ model, presets: [preset] })))
})

it.effect("runs no tool while the store fails, and goes on when it is back", () => {
  let failing = false
  let runs = 0
  const flaky = Layer.effect(
    SessionStore,
    Effect.map(SessionStore, (store) => ({
      ...store,
      append: (...args) =>
        failing ? new StoreError({ reason: "unavailable", message: "The disk is full." }) : store.append(...args)
    }))
  ).pipe(Layer.provide(FakeSessionStore.make().layer))
  return inSession(
    [toolOf("count", () => Effect.sync(() => ++runs))],
    [() => ((failing = true), { tool: "count" }), "Back."],
    function* (session) {
      expect((yield* Effect.flip(session.prompt("a"))).message).toBe("The disk is full.")
      failing = false
      expect((yield* session.prompt("b")).text).toBe("Back.")
      expect(runs).toBe(0)
      expect((yield* Sessions.read(session.id)).events).toEqual(session.log)
    },
    { overrides: flaky }
  )
})

it.effect("two hosts in one process share nothing", () =>
  inSession([], [], function* (outer) {
    yield* inSession([], [], function* (inner) {
      expect((yield* Sessions.list()).map(({ id }) => id)).toEqual([inner.id])
    })
    expect((yield* Sessions.list()).map(({ id }) => id)).toEqual([outer.id])
  })
)
