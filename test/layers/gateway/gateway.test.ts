import { setTimeout } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import { Chunk, Effect, Exit, Fiber, Layer, Option, Schema, Scope, Stream, TestClock } from "effect"
import { AskUser, Host, Preset, Registry, Sessions, SessionStore } from "../../../src/index.js"
import { InboxLive, SessionGatewayLive, SessionGateway } from "../../../src/server.js"
import { ScriptedModel } from "../../../src/testing.js"
import { Overview } from "../../../src/services/SessionOperations.js"
import { eventsOf, gate, resultsOf, standing, toolOf } from "../../support/sessions.js"

const deploy = toolOf("deploy", () => Effect.succeed("deployed"), { access: "external" })
const hello = { content: [{ type: "text", text: "Hello" }] } as const

const served = (script, parts = []) =>
  Layer.provideMerge(
    SessionGatewayLive.layer({ idleTimeout: "8 minutes" }),
    Host.layer({
      model: ScriptedModel.make(script),
      presets: [Preset.make("test", [deploy, AskUser.plugin, ...parts])],
      overrides: InboxLive.layer({ answerTimeout: "20 minutes" })
    })
  )

const waiting = Effect.flatMap(SessionGateway, ({ overview }) =>
  Effect.repeat(
    Effect.zipRight(
      Effect.promise(() => setTimeout(5)),
      overview
    ),
    { until: ({ waiting }) => waiting.length > 0 }
  )
)

it.effect("an approval and a question that nobody answers expire, and the turn goes on", () =>
  Effect.gen(function* () {
    const gateway = yield* SessionGateway
    const session = yield* Sessions.start()
    yield* gateway.call(session.id, "prompt", hello)
    const first = yield* waiting
    expect(Schema.decodeUnknownSync(Overview)(JSON.parse(JSON.stringify(first))).waiting).toMatchObject([
      { kind: "approval", sessionId: session.id, askedAt: 0, expiresAt: 1_200_000 }
    ])
    yield* TestClock.adjust("20 minutes")
    expect((yield* waiting).waiting).toMatchObject([{ kind: "questions" }])
    yield* TestClock.adjust("20 minutes")
    yield* session.idle

    expect(eventsOf(session, "approval/decided")).toMatchObject([{ outcome: "unavailable" }])
    expect(resultsOf(session)[1]).toContain("unavailable: nobody answered in 20m")
    expect((yield* gateway.overview).waiting).toEqual([])
    const late = { id: first.waiting[0].id, answer: { outcome: "allowed-once" } } as const
    expect(yield* gateway.call(session.id, "answerApproval", late)).toEqual({
      accepted: false,
      winner: { outcome: "unavailable", cause: "expired" }
    })
  }).pipe(
    Effect.provide(
      served([
        { tool: "deploy" },
        { tool: "ask_user_question", input: { questions: [{ id: "q", question: "Why?" }] } },
        "Done."
      ])
    )
  )
)

it.effect("an idle session is unloaded, a held one is not, and a stream goes on through the resume", () =>
  Effect.gen(function* () {
    const gateway = yield* SessionGateway
    const [idle, held] = [yield* Sessions.start(), yield* Sessions.start()]
    const hold = yield* Scope.make()
    yield* Scope.extend(held.hold, hold)
    const twoTurns = Stream.takeUntil(
      gateway.events(idle.id, 1),
      ({ type, data }) => type === "turn/end" && data.turn === 2
    )
    const seen = yield* Effect.fork(Stream.runCollect(twoTurns))
    yield* idle.prompt("One")

    yield* TestClock.adjust("7 minutes")
    expect(idle.status).toBe("idle")
    yield* TestClock.adjust("3 minutes")
    expect([idle.status, held.status]).toEqual(["closed", "idle"])
    expect(yield* gateway.call(idle.id, "describe", {})).toMatchObject({ status: "unloaded", turn: 1, title: "One" })
    expect(Option.isNone(yield* Sessions.get(idle.id))).toBe(true)

    yield* gateway.call(idle.id, "prompt", hello)
    yield* TestClock.adjust("1 second")
    const logged = Chunk.toArray(yield* Fiber.join(seen)).filter(({ seq }) => seq !== undefined)
    expect(logged).toEqual((yield* Sessions.read(idle.id)).events.slice(1))

    yield* Scope.close(hold, Exit.void)
    yield* TestClock.adjust("10 minutes")
    expect(held.status).toBe("closed")
  }).pipe(Effect.provide(served(() => "Fine.")))
)

it.effect("an event is stored before it is sent, so a crash cannot give its number to another", () => {
  const model = gate()
  return Effect.gen(function* () {
    const session = yield* Sessions.start()
    yield* Effect.fork(session.prompt("Hello"))
    yield* model.reached
    yield* session.append({ type: "test/unflushed", ignorable: true } as never, {})
    const store = yield* SessionStore
    const stored = Effect.map(store.read(session.id), ({ events }) => events.length)
    expect(yield* stored).toBeLessThan(session.log.length)
    yield* Stream.runDrain(Stream.take((yield* SessionGateway).events(session.id, 0), session.log.length))
    expect(yield* stored).toBe(session.log.length)
  }).pipe(Effect.provide(served(() => Effect.as(model.pass, "Fine."))))
})

it.effect("a command's turn goes on when its caller goes away", () => {
  const model = gate()
  const review = standing(
    Registry.command({ name: "review", description: "Reviews.", handler: () => Effect.succeed({ prompt: "Review." }) })
  )
  return Effect.gen(function* () {
    const session = yield* Sessions.start()
    const caller = yield* Effect.fork((yield* SessionGateway).call(session.id, "command", { line: "/review" }))
    yield* model.reached
    yield* Fiber.interrupt(caller)
    yield* model.open
    yield* session.idle
    expect(eventsOf(session, "turn/end")).toMatchObject([{ reason: { kind: "completed" } }])
  }).pipe(Effect.provide(served(() => Effect.as(model.pass, "Fine."), [review])))
})

it.effect("a follower joins a session as soon as a call resumes it, with no time passing", () =>
  Effect.gen(function* () {
    const gateway = yield* SessionGateway
    const session = yield* Sessions.start()
    yield* session.close()
    const firstMessage = Stream.filter(gateway.events(session.id, 0), ({ type }) => type === "user/message")
    const following = yield* Effect.fork(Stream.runHead(firstMessage))
    yield* Effect.repeat(Effect.zipRight(Effect.yieldNow(), TestClock.sleeps()), { until: (all) => all.length >= 3 })
    yield* gateway.call(session.id, "prompt", hello)
    expect(Option.getOrThrow(yield* Fiber.join(following)).data).toMatchObject(hello)
  }).pipe(Effect.provide(served(["Hi."])))
)

it.effect("a long log is described and followed whole, unloaded and then loaded", () =>
  Effect.gen(function* () {
    const gateway = yield* SessionGateway
    const header = { version: 1, id: "long", createdAt: 0, cwd: process.cwd(), agentPreset: "test" } as const
    const events = Array.from({ length: 5000 }, (_, seq) => ({
      type: "session/title",
      seq,
      time: 0,
      data: { title: `Title ${seq}` }
    }))
    yield* Effect.scoped((yield* SessionStore).create({ header, events }))
    for (const status of ["unloaded", "idle"]) {
      const described = yield* Effect.all(Array(3).fill(gateway.call("long", "describe", {})), { concurrency: 3 })
      expect(described).toMatchObject(Array(3).fill({ status, title: "Title 4999" }))
      expect([...(yield* Stream.runCollect(Stream.take(gateway.events("long", 7), 4993)))]).toEqual(events.slice(7))
      yield* Sessions.revive("long")
    }
  }).pipe(Effect.provide(served([])))
)
