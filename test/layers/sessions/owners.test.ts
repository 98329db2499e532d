import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Context, Effect, Exit, Fiber, Layer, Logger, LogLevel, Option, Scope } from "effect"
import {
  Approval,
  Host,
  Persona,
  Plugin,
  Preset,
  Registry,
  Session,
  Sessions,
  SessionStore
} from "../../../src/index.js"
import { FakePresets, FakeSessionStore, ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf, gate, resultsOf, toolOf } from "../../support/sessions.js"

class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}

const [north, south] = [{ owner: "north" }, { owner: "south" }]
/** Calls the tool that the prompt names. */
const obedient = () =>
  ScriptedModel.make(({ messages }) =>
    messages.at(-1).role === "tool" ? "Done." : { tool: messages.at(-1).content[0].text }
  )
const whoami = toolOf("whoami", () => Tenant)
const deploy = toolOf("deploy", () => Effect.succeed("deployed"), { access: "external" })
const deferring = Approval.layer(() => Effect.succeed({ outcome: "deferred" }))

const hostOf = (options = {}) =>
  Effect.map(
    Layer.build(Host.layer({ model: obedient(), presets: [Preset.make("p", [whoami, deploy])], ...options })),
    Context.get(Sessions)
  )
const failureOf = (effect) => Effect.map(Effect.flip(Effect.sandbox(effect)), Cause.squash)
const call = (session, tool: string) => Effect.map(session.prompt(tool), () => resultsOf(session).at(-1))

describe("an owner", () => {
  it.scoped.each(["live", "stored"])(
    "finds another's %s session, or one with none, exactly as it finds no session",
    (state) =>
      Effect.gen(function* () {
        const sessions = yield* hostOf({ overrides: deferring })
        const made = [yield* sessions.start({ ...north, id: "theirs" }), yield* sessions.start({ id: "nobodys" })]
        for (const session of made) yield* session.prompt("deploy")
        if (state === "stored") for (const session of made) yield* session.close()

        for (const id of ["theirs", "nobodys", "missing"]) {
          const calls = ["resume", "revive", "fork", "read", "delete"].map((name) => sessions[name](id, south))
          for (const refused of [...calls, sessions.start({ ...south, forkOf: id })]) {
            expect(yield* failureOf(refused)).toMatchObject({
              reason: "not-found",
              message: `Session ${id} does not exist.`
            })
          }
          expect(yield* sessions.get(id, south)).toEqual(Option.none())
        }
        expect((yield* failureOf(sessions.openOrResume("theirs", south))).reason).toBe("not-found")
        expect([yield* sessions.list(south), yield* sessions.waiting(south)]).toEqual([[], []])
        expect((yield* sessions.waiting(north)).map(({ sessionId }) => sessionId)).toEqual(["theirs"])
        expect(made[0].status).toBe(state === "live" ? "idle" : "closed")
        expect(yield* sessions.list()).toHaveLength(2)
      })
  )

  it.scoped("is inherited by forks and subagents, and is implied inside a session", () =>
    Effect.gen(function* () {
      const others = toolOf("others", () => Effect.map(Sessions.list(), (all) => all.map(({ header }) => header.owner)))
      const sessions = yield* hostOf({ requireOwner: true, plugins: [others] })
      yield* sessions.open(south)
      const parent = yield* sessions.open(north)
      const [fork, child] = [yield* sessions.acrossOwners.fork(parent.id), yield* sessions.delegate(parent)]
      expect([fork.header.owner, child.header.owner]).toEqual(["north", "north"])
      expect(yield* call(child, "others")).toBe('["north","north"]')
      yield* sessions.delete(parent.id, north)
      expect((yield* sessions.list({ ...north, subagents: true })).map(({ id }) => id)).toEqual([fork.id])
    })
  )

  it.scoped("pages its own list from a store that knows no owners", () =>
    Effect.gen(function* () {
      const store = FakeSessionStore.make()
      const blind = Layer.map(store.layer, (context) => {
        const inner = Context.get(context, SessionStore)
        return Context.make(SessionStore, {
          ...inner,
          search: undefined,
          list: ({ owner: _, ...query } = {}) => inner.list(query)
        })
      })
      const sessions = yield* hostOf({ overrides: blind })
      for (let n = 0; n < 9; n++) yield* sessions.open({ id: `s${n}`, ...(n % 3 === 2 ? north : south) })
      const page = (offset) =>
        Effect.map(sessions.list({ ...north, offset, limit: 2 }), (all) => all.map(({ id }) => id))
      expect([yield* page(0), yield* page(2)]).toEqual([["s2", "s5"], ["s8"]])
    })
  )

  it.scoped("alone is told that its log is damaged, and can delete it", () =>
    Effect.gen(function* () {
      const home = tempFolder()
      const sessions = yield* hostOf({ home })
      yield* Effect.scoped(sessions.open({ ...north, id: "hurt" }))
      fs.appendFileSync(path.join(home, "sessions/hurt.jsonl"), "not JSON\n{}\n")
      expect((yield* failureOf(sessions.read("hurt", north))).reason).toBe("damaged")
      expect((yield* sessions.list(north)).map(({ id }) => id)).toEqual(["hurt"])
      for (const name of ["read", "resume", "delete"]) {
        expect((yield* failureOf(sessions[name]("hurt", south))).reason).toBe("not-found")
      }
      yield* sessions.delete("hurt", north)
      expect(yield* sessions.list()).toEqual([])
    })
  )

  it.scoped("is demanded of every call under requireOwner, and is never blank", () =>
    Effect.gen(function* () {
      const sessions = yield* hostOf({ requireOwner: true })
      const { id } = yield* sessions.start(north)
      const byId = ["resume", "revive", "fork", "get", "read", "delete", "openOrResume"].map((name) =>
        sessions[name](id)
      )
      const others = ["open", "start", "list", "waiting", "pending"].map((name) => sessions[name]())
      for (const refused of [
        ...byId,
        ...others,
        sessions.live,
        sessions.acrossOwners.start(),
        Effect.forEach([id], sessions.delete)
      ]) {
        expect((yield* failureOf(refused)).message).toContain("needs an owner")
      }
      for (const owner of ["", null, 7]) {
        expect((yield* failureOf((yield* hostOf()).list({ owner }))).message).toContain("must be a string")
      }
      expect(yield* sessions.acrossOwners.live).toHaveLength(1)
    })
  )
})

describe("openOrResume", () => {
  it.scoped("gives racing callers one session, which closes with the last of them", () =>
    Effect.gen(function* () {
      const sessions = yield* hostOf({ home: tempFolder() })
      const last = yield* Scope.make()
      for (const turns of [20, 40]) {
        const request = (n: number) =>
          Effect.repeatN(Effect.yieldNow(), n * 7).pipe(
            Effect.zipRight(sessions.openOrResume("chat", { ...north, title: `From ${n}` })),
            Effect.flatMap((session) => session.prompt("nothing")),
            Effect.scoped
          )
        const results = yield* Effect.forEach(Array(20).keys(), request, { concurrency: "unbounded" })
        expect(new Set(results.map(({ stopReason }) => stopReason))).toEqual(new Set(["completed"]))
        expect(yield* sessions.live).toEqual([])
        const log = (yield* sessions.read("chat")).events
        expect([eventsOf({ log }, "turn/end").length, eventsOf({ log }, "session/title").length]).toEqual([turns, 1])
      }
      const kept = yield* Scope.extend(sessions.openOrResume("chat", north), last)
      yield* Effect.scoped(sessions.openOrResume("chat", { ...north, permission: "read-only" }))
      expect([kept.status, kept.permissions.sandbox]).toEqual(["idle", "read-only"])
      const other = sessions.openOrResume("chat", { ...north, limits: { maxSteps: 2 } })
      expect((yield* failureOf(Effect.scoped(other))).message).toContain("limits.maxSteps")
      expect((yield* failureOf(sessions.openOrResume(undefined, north))).message).toContain("needs an id")
      yield* Scope.close(last, Exit.void)
      expect(kept.status).toBe("closed")
    })
  )

  it.scoped("does not close a session that someone else started, or go down with its first caller", () =>
    Effect.gen(function* () {
      const opening = gate()
      const slow = Plugin.make({ name: "slow", session: Layer.effectDiscard(opening.pass) })
      const sessions = yield* hostOf({ plugins: [slow] })
      const first = yield* Effect.fork(Effect.scoped(sessions.openOrResume("chat")))
      yield* opening.reached
      const second = yield* Effect.fork(sessions.openOrResume("chat"))
      yield* Fiber.interrupt(first)
      yield* opening.open
      expect((yield* Fiber.join(second)).status).toBe("idle")

      const started = yield* sessions.start()
      yield* Effect.scoped(sessions.openOrResume(started.id))
      expect(started.status).toBe("idle")
    })
  )
})

describe("a session's services", () => {
  it.scoped("are rebuilt from the header for whoever loads it, and closed with it", () =>
    Effect.gen(function* () {
      const closed = []
      const sessionServices = ({ owner }) =>
        Layer.scoped(
          Tenant,
          Effect.acquireRelease(Effect.succeed(owner), () => Effect.sync(() => closed.push(owner)))
        )
      const sessions = yield* hostOf({ sessionServices })
      const asSouth = Effect.provideService(Tenant, "south")
      const first = yield* asSouth(sessions.start(north))
      const child = yield* sessions.delegate(first)
      expect([yield* call(first, "whoami"), yield* call(child, "whoami")]).toEqual(["north", "north"])
      yield* first.close()
      expect(closed).toEqual(["north"])
      const again = yield* asSouth(sessions.revive(first.id))
      expect([yield* call(again, "whoami"), again.unloadable]).toEqual(["north", true])
    })
  )

  it.scoped("are never taken from a caller who does not name the owner", () =>
    Effect.gen(function* () {
      const sessions = yield* hostOf()
      const { id } = yield* Effect.scoped(Effect.provideService(sessions.open(north), Tenant, "north"))
      for (const load of [sessions.revive(id), sessions.fork(id)]) {
        expect((yield* failureOf(Effect.provideService(load, Tenant, "south"))).reason).toBe("missing-service")
      }
    })
  )

  it.scoped("fail the opening if they cannot be built, or are not per-session", () =>
    Effect.gen(function* () {
      for (const [layer, message] of [
        [Layer.fail(new Error("No such tenant.")), "No such tenant."],
        [Approval.layerUnavailable, "provides Approval, which is not a Session.Tag"]
      ]) {
        const sessions = yield* hostOf({ sessionServices: () => layer })
        expect((yield* failureOf(sessions.open())).message).toContain(message)
        expect(yield* sessions.list()).toEqual([])
      }
    })
  )

  it.scoped("fail the call that lacks one, and under requireOwner the turn", () =>
    Effect.gen(function* () {
      const lax = yield* (yield* hostOf()).open()
      expect(yield* call(lax, "whoami")).toBe("Error: whoami needs the service Tenant, which it was not given.")
      const strict = yield* (yield* hostOf({ requireOwner: true })).open(north)
      expect(yield* failureOf(strict.prompt("whoami"))).toMatchObject({
        _tag: "SessionError",
        reason: "missing-service"
      })
      expect((yield* strict.prompt("nothing")).stopReason).toBe("completed")
    }).pipe(Logger.withMinimumLogLevel(LogLevel.None))
  )
})

describe("a preset's object", () => {
  const presetFor = (name: string, log = []) =>
    Preset.make("shop", [
      toolOf("mine", () => Effect.succeed(name)),
      Plugin.make({
        name: "life",
        standing: Layer.scopedDiscard(
          Effect.acquireRelease(
            Effect.sync(() => log.push("up")),
            () => Effect.sync(() => log.push("down"))
          )
        )
      })
    ])

  it.scoped("runs though another has its id, lasts as long as its sessions, and is needed to resume", () =>
    Effect.gen(function* () {
      const life = []
      const [registered, preset] = [presetFor("north"), presetFor("south", life)]
      const sessions = yield* hostOf({ presets: [registered] })
      const [a, b] = [yield* sessions.start({ preset }), yield* sessions.start({ preset })]
      expect([yield* call(a, "mine"), yield* call(yield* sessions.open(), "mine")]).toEqual(["south", "north"])
      expect(a.unloadable).toBe(false)
      expect(eventsOf(a, "agent-preset/selected")).toEqual([{ agentPreset: "shop", unregistered: true }])
      expect(eventsOf(yield* sessions.open({ preset: registered }), "agent-preset/selected")).toEqual([])
      const child = yield* sessions.delegate(a)
      yield* a.close()
      expect(life).toEqual(["up"])
      yield* b.close()
      expect(life).toEqual(["up", "down"])

      for (const load of [
        sessions.revive(a.id),
        sessions.fork(a.id),
        sessions.resume(a.id, { preset: "shop" }),
        sessions.resume(child.id)
      ]) {
        expect((yield* failureOf(load)).reason).toBe("not-resumable")
      }
      expect(yield* call(yield* sessions.resume(a.id, { preset }), "mine")).toBe("south")
    })
  )

  it.scoped("does not become the shipped preset of that name, but gives way to an overridden roster", () =>
    Effect.gen(function* () {
      const own = yield* (yield* hostOf()).open({ preset: Preset.make("minimal", [Persona.make("Be brief.")]) })
      expect(own.tools).toEqual([])
      const faked = yield* hostOf({ overrides: FakePresets.make([presetFor("fake")]).layer })
      expect(yield* call(yield* faked.open({ preset: presetFor("real") }), "mine")).toBe("fake")
    })
  )

  it.scoped.each(["standing", "session"])("starts its %s parts in the order that they need", (phase) =>
    Effect.gen(function* () {
      const [A, B] = ["A", "B"].map((name) => Context.GenericTag(name))
      const part = (name: string, layer) => Plugin.make({ name, [phase]: layer })
      const user = Effect.zipRight(Registry.tool(toolOf("chain", () => B)), B)
      const parts = [
        part("user", Layer.scopedDiscard(user)),
        part(
          "b",
          Layer.effect(
            B,
            Effect.map(A, (a) => `${a}b`)
          )
        ),
        part("a", Layer.succeed(A, "a"))
      ]
      const sessions = yield* hostOf({ presets: [Preset.make("p", parts), Preset.make("short", parts.slice(0, 2))] })
      for (const _ of [1, 2]) expect(yield* call(yield* sessions.open(), "chain")).toBe("ab")
      expect((yield* failureOf(sessions.open({ preset: "short" }))).message).toContain("user: waiting for B")
    })
  )
})
