import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Option, Schema, Scope, TestClock } from "effect"
import {
  Host,
  Message,
  Persona,
  Plugin,
  Preset,
  Registry,
  Requests,
  Session,
  SessionEvent,
  SessionHistory,
  SessionLog,
  Sessions,
  SessionState
} from "../../../src/index.js"
import { InboxLive, SessionGateway, SessionGatewayLive } from "../../../src/server.js"
import { FakeSessionStore, ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf, gate, inSession, resultsOf, standing, toolOf, userTexts } from "../../support/sessions.js"

const [echo, danger] = ["echo", "danger"].map((name) => toolOf(name, Effect.succeed))
const names = ({ tools }) => tools.map(({ name }) => name)
const textsOf = (messages) => messages.map(({ content }) => Message.textOf(content))

/** Each call of `process` is a new host on one store. */
const world = (script = () => "Fine.", parts = []) => {
  const [store, model] = [FakeSessionStore.make(), ScriptedModel.make(script)]
  const presets = [Preset.make("p", [Persona.make("You are the parent."), echo, danger, ...parts])]
  const host = (options) => Host.layer({ model, presets, overrides: [store.layer, InboxLive.layer()], ...options })
  const run = (layer, body) =>
    Effect.gen(function* () {
      return yield* body()
    }).pipe(Effect.scoped, Effect.provide(layer))
  return {
    model,
    process: (body, options = {}) => run(host(options), body),
    server: (body) => run(Layer.provideMerge(SessionGatewayLive.layer({ idleTimeout: "4 seconds" }), host()), body)
  }
}

describe("a resumed session", () => {
  it.effect("has the limits that it was given, and the present host's for the rest", () =>
    Effect.gen(function* () {
      const { process } = world(() => ({ tool: "echo" }))
      yield* process(() => Sessions.open({ id: "s", limits: { maxSteps: 3 } }), { limits: { tokenBudget: 500 } })
      yield* process(() => Sessions.resume("s", { limits: { maxOutputTokens: 9 } }))
      yield* process(function* () {
        const session = yield* Sessions.revive("s")
        expect(session.limits).toEqual({ maxSteps: 3, maxOutputTokens: 9 })
        expect(yield* session.prompt("Go.")).toMatchObject({ stopReason: "max-steps", steps: 3 })
      })
    })
  )

  it.effect("keeps a subagent's persona, filter and limits, its parent's filter, and its link", () =>
    Effect.gen(function* () {
      const { process, model } = world()
      yield* process(function* () {
        const parent = yield* Sessions.open({ id: "parent", limits: { maxSteps: 7 } })
        const limits = { maxSteps: 99, tokenBudget: 1_000 }
        yield* Sessions.delegate(parent, {
          id: "child",
          persona: "You review.",
          toolFilter: { deny: ["danger"] },
          limits
        })
        yield* parent.registry.hideTools((name) => name === "echo")
        yield* Sessions.delegate(parent, { id: "second" })
      })
      yield* process(function* () {
        const alone = yield* Sessions.resume("child")
        yield* alone.prompt("Go.")
        expect([names(alone), model.requests[0].system]).toEqual([["echo"], "You review."])
        expect(names(yield* Sessions.resume("second"))).toEqual(["danger"])
      })
      yield* process(function* () {
        const child = yield* Sessions.revive("child")
        yield* child.parent.setPermissions({ network: "off" })
        expect([child.parent.id, child.permissions.network]).toEqual(["parent", "off"])
        expect(child.limits).toEqual({ maxSteps: 7, tokenBudget: 1_000 })
        const stranger = yield* Sessions.open()
        expect((yield* Effect.flip(Sessions.delegate(stranger, { id: "second" }))).reason).toBe("invalid-option")
      })
    })
  )
})

describe("the queue", () => {
  it.effect("stores a repeated message once, and gives a repeated prompt the first one's result", () =>
    Effect.gen(function* () {
      const { process, model } = world(({ messages }) => `Reply ${messages.length}.`)
      const twice = (send) => Effect.all([send, send], { concurrency: 2 })
      yield* process(function* () {
        const session = yield* Sessions.open({ id: "s" })
        const [first, second] = yield* twice(session.prompt("One", { messageId: "1" }))
        expect([first.text, second]).toEqual(["Reply 1.", first])
        yield* Effect.zipRight(twice(session.followup("Two", { messageId: "2" })), session.idle)
      })
      yield* process(function* () {
        const session = yield* Sessions.resume("s")
        yield* session.steer("Two", { messageId: "2" })
        expect(yield* session.prompt("One", { messageId: "1" })).toMatchObject({ text: "Reply 1.", steps: 1 })
        expect(model.requests.map(userTexts)).toEqual([["One"], ["One", "Two"]])
      })
    })
  )

  it.effect("is listed, a message can be removed, and cancel says what it dropped", () => {
    const model = gate()
    return inSession([], [() => Effect.as(model.pass, "Fine.")], function* (session) {
      yield* Effect.zipRight(session.followup("Running"), model.reached)
      yield* Effect.all([session.followup("A", { messageId: "a" }), session.steer("B"), session.inject("Aside")])
      const waiting = yield* Effect.fork(session.prompt("C"))
      yield* Effect.yieldNow()
      expect(textsOf(session.queue.messages.map(({ message }) => message))).toEqual(["A", "B", "Aside", "C"])
      expect([yield* session.queue.remove("a"), yield* session.queue.remove("a")]).toEqual([true, false])

      const { dropped } = yield* session.cancel()
      expect([textsOf(dropped), (yield* Fiber.join(waiting)).steps]).toEqual([["B", "C"], 0])
      expect(eventsOf(session, "agent/inbox/spliced").filter(({ cause }) => cause)).toMatchObject([
        { cause: "withdrawn", removed: ["a"] },
        ...dropped.map(({ id }) => ({ cause: "cancelled", removed: [id] }))
      ])
    })
  })

  it.effect.each([
    ["a server took it an hour ago", true, "1 hour", ["First", "Queued"]],
    ["a server took it two days ago", true, "2 days", ["First"]],
    ["a program queued it", false, "1 hour", ["First"]]
  ])("goes on by itself after a restart, or is shown, when %s", ([, byServer, away, heard]) =>
    Effect.gen(function* () {
      const stuck = gate()
      const { process, server, model } = world(({ messages }) => (messages.length === 1 ? stuck.pass : "Fine."))
      yield* server(function* () {
        const session = yield* Sessions.start({ id: "s" })
        yield* Effect.zipRight(session.followup("First"), stuck.reached)
        const content = [{ type: "text", text: "Queued" }]
        yield* byServer ? (yield* SessionGateway).call("s", "prompt", { content }) : session.followup("Queued")
      })
      yield* TestClock.adjust(away)
      yield* process(function* () {
        yield* (yield* Sessions.resume("s")).idle
        expect(model.requests).toHaveLength(1)
      })
      yield* server(function* () {
        const gateway = yield* SessionGateway
        const idle = Effect.flatMap(
          Sessions.live,
          Effect.forEach(({ idle }) => idle)
        )
        yield* Effect.zipRight(TestClock.adjust("1 second"), idle)
        expect(userTexts(model.requests.at(-1))).toEqual(heard)
        expect((yield* gateway.call("s", "queue", {})).messages).toHaveLength(2 - heard.length)
        yield* Effect.zipRight(gateway.call("s", "startQueue", {}), idle)
        expect(model.requests.map(userTexts)).toEqual([["First"], ["First", "Queued"]])
      })
    })
  )
})

describe("the idle sweep", () => {
  class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
  const atStart = Plugin.make({ name: "at-start", session: Layer.scopedDiscard(Registry.rules({ deny: ["x"] })) })
  const onPrompt = standing(Registry.on("agent/turn-end", () => Registry.rules({ deny: ["danger"] })))

  it.effect("unloads only a session that its log can bring back", () =>
    world(undefined, [atStart, onPrompt]).server(function* () {
      const sessions = {
        plain: yield* Sessions.start(),
        scoped: yield* Sessions.open(),
        tenant: yield* Effect.provideService(Sessions.start(), Tenant, "north"),
        byProgram: yield* Sessions.start(),
        byListener: yield* Sessions.start()
      }
      yield* Scope.extend(
        sessions.byProgram.registry.hideTools(() => true),
        sessions.byProgram.scope
      )
      yield* sessions.byListener.prompt("Go.")
      yield* TestClock.adjust("10 seconds")
      expect(Object.keys(sessions).filter((name) => sessions[name].status === "closed")).toEqual(["plain"])
    })
  )

  const deploy = toolOf("deploy", () => Effect.succeed("deployed"), { access: "external" })

  it.effect("unloads one that waits, which is still listed, answered and expired", () =>
    world(({ messages }) => (messages.length === 1 ? { tool: "deploy" } : "Done."), [deploy]).server(function* () {
      const gateway = yield* SessionGateway
      const resultIn = (id) =>
        Effect.flatMap(Sessions.revive(id), (session) => Effect.map(session.idle, () => resultsOf(session)[0]))
      for (const id of ["a", "b"]) {
        yield* gateway.call(id, "create", {})
        yield* gateway.call(id, "prompt", { content: [{ type: "text", text: "Go." }] })
        yield* Option.getOrThrow(yield* Sessions.get(id)).settled
      }
      yield* TestClock.adjust("10 seconds")
      const { live, waiting } = yield* gateway.overview
      expect([live, waiting.map(({ sessionId }) => sessionId)]).toEqual([[], ["a", "b"]])
      expect(yield* gateway.call("a", "describe", {})).toMatchObject({ status: "unloaded", waiting: 1 })

      const answer = { id: waiting[0].id, answer: { outcome: "allowed-once" } }
      expect(yield* gateway.call("a", "answerApproval", answer)).toEqual({ accepted: true })
      expect(yield* resultIn("a")).toBe("deployed")
      yield* TestClock.adjust("15 minutes")
      yield* TestClock.adjust("10 seconds")
      expect((yield* Sessions.read("b")).events.at(-1)).toMatchObject({ type: "turn/end" })
      expect(yield* resultIn("b")).toContain("Nobody answered in time")
      expect(yield* gateway.call("a", "answerApproval", answer)).toEqual({ accepted: false, winner: answer.answer })
    })
  )
})

it.live.each([undefined, "disk"])("what is not JSON fails only the call that gave it (store: %s)", (disk) => {
  const cycle = { self: {} }
  cycle.self = cycle
  const note = SessionEvent.define("test/note", Schema.Unknown, { ignorable: true })
  const tools = [
    toolOf("big", () => Effect.void, { render: () => ({ content: "ok", meta: { rows: 1n } }) }),
    toolOf("cyclic", () => Effect.void, { render: () => ({ content: "ok", meta: cycle }) }),
    toolOf("logs", () => Effect.flatMap(SessionLog, (log) => log.append(note, 1n))),
    toolOf("injects", () =>
      Effect.flatMap(Session, (session) => session.inject(Message.userMessage("", { kind: "x", n: 1n })))
    )
  ]
  const script = [tools.map(({ spec }) => ({ tool: spec.name })), "Done."]
  return inSession(
    tools,
    script,
    function* (session) {
      expect((yield* session.prompt("Go.")).text).toBe("Done.")
      expect(resultsOf(session)).toEqual(tools.map(() => expect.stringMatching(/^Error: .*(BigInt|circular)/)))
      expect((yield* Sessions.read(session.id)).events).toHaveLength(session.log.length)
    },
    { home: disk && tempFolder() }
  )
})

it.effect("a plugin can ask for just the part of the session that it needs", () => {
  const parts = toolOf("parts", () =>
    Effect.map(
      Effect.all([SessionState, SessionHistory, SessionLog, Requests]),
      ([state, { history }, { log }, requests]) => [state.turn, history.length, log.at(-1).type, requests.waiting]
    )
  )
  return inSession([parts], [{ tool: "parts" }, "Done."], function* (session) {
    yield* session.prompt("Go.")
    expect([resultsOf(session), session.header.sessionServices]).toEqual([['[1,2,"tool/start",[]]'], undefined])
  })
})
