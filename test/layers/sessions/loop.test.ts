import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import {
  Host,
  Message,
  ModelError,
  Persona,
  Preset,
  Registry,
  Session,
  SessionEvent,
  Sessions
} from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { eventsOf, gate, inSession, resultsOf, standing, toolOf, userTexts } from "../../support/sessions.js"

const echo = toolOf("echo", Effect.succeed)
const callEcho = { tool: "echo", input: { text: "hello" } }

describe("a turn", () => {
  it.effect("runs steps until the model stops calling tools, and logs them", () =>
    inSession([Persona.make("You echo."), echo], [callEcho, "Done."], function* (session, model) {
      const turn = yield* session.prompt("Say hello.")
      expect(turn).toMatchObject({ text: "Done.", stopReason: "completed", steps: 2, usage: { inputTokens: 20 } })
      expect(resultsOf(session)).toEqual(["hello"])
      expect(model.requests[0].system).toBe("You echo.")
      const types = session.log.map(({ type }) => type)
      expect(types.slice(types.indexOf("turn/start")).join(" ")).toBe(
        "turn/start step/start user/message session/title request/header assistant/message tool/call tool/start tool/result " +
          "step/end step/start assistant/message step/end turn/end"
      )
    })
  )

  it.effect("keeps the request's prefix the same from step to step", () =>
    inSession(
      [Persona.make("In {{cwd}}.", { includeRuntimeContext: true }), echo],
      [callEcho, "One.", "Two."],
      function* (session, { requests }) {
        yield* session.prompt("a")
        yield* session.setPermissions({ permission: "read-only" })
        yield* session.prompt("b")
        for (const [index, { system, tools, messages }] of requests.slice(0, -1).entries()) {
          const next = requests[index + 1]
          expect([next.system, next.tools, next.messages.slice(0, messages.length)]).toEqual([system, tools, messages])
        }
        expect(userTexts(requests[2])[1]).toContain("Sandbox: read-only")
      }
    )
  )

  it.effect.each([
    [{ maxSteps: 3 }, "max-steps", 3],
    [{ tokenBudget: 30 }, "token-budget", 2]
  ] as const)("stops at the limit %j", ([limits, stopReason, steps]) =>
    inSession(
      [echo],
      () => callEcho,
      function* (session) {
        expect(yield* session.prompt("Go.")).toMatchObject({ stopReason, steps })
      },
      { limits }
    )
  )

  it.effect("runs no call of a reply that the output limit cut", () => {
    const content = [{ type: "tool-call", id: "a", name: "echo", arguments: "{}" }] as const
    return inSession([echo], [{ content, finish: "length", usage: Message.noUsage }], function* (session) {
      expect((yield* session.prompt("Go.")).stopReason).toBe("max-tokens")
      expect(eventsOf(session, "tool/call")).toEqual([])
    })
  })

  it.effect("fails with the provider's error, and the next turn works", () => {
    const error = new ModelError({ reason: "no-credit", model: "m", message: "Top up." })
    return inSession([], [() => Effect.fail(error), "Back."], function* (session) {
      expect((yield* Effect.flip(session.prompt("a"))).reason).toBe("no-credit")
      expect(eventsOf(session, "turn/end")).toEqual([{ turn: 1, reason: { kind: "error", message: "Top up." } }])
      expect((yield* session.prompt("b")).text).toBe("Back.")
    })
  })

  it.effect("is ended by a pre-step listener, whose prompt the model never sees", () => {
    const guard = Registry.on("agent/pre-step", ({ step, turn }) =>
      Effect.succeed(turn === 1 && step === 1 ? { kind: "reject", reason: "No." } : undefined)
    )
    return inSession([standing(guard)], ["Fine."], function* (session, model) {
      expect(yield* session.prompt("secret")).toMatchObject({ stopReason: "blocked", stopMessage: "No." })
      yield* session.prompt("other")
      expect(userTexts(model.requests[0])).toEqual(["other"])
    })
  })

  it.effect("goes on when a listener steers it as it stops, but not past the step limit", () => {
    const nag = Registry.on("agent/turn-stopping", () => Effect.flatMap(Session, (session) => session.steer("More.")))
    return inSession(
      [standing(nag)],
      () => "Done.",
      function* (session, model) {
        expect((yield* session.prompt("Go.")).stopReason).toBe("max-steps")
        yield* session.idle
        expect(model.requests).toHaveLength(4)
      },
      { limits: { maxSteps: 4 } }
    )
  })

  it.effect("makes spans for the turn, the model and the tools, under the caller's", () => {
    const spans: Array<string> = []
    return Effect.tracerWith((base) =>
      inSession([echo], [callEcho, "Done."], function* (session) {
        yield* Effect.withSpan(session.prompt("Go."), "request")
        expect(spans).toEqual([
          "request",
          "request > bridle.turn",
          "bridle.turn > bridle.model",
          "bridle.turn > bridle.tool",
          "bridle.turn > bridle.model"
        ])
      }).pipe(
        Effect.withTracer(
          Tracer.make({
            context: base.context,
            span: (name, parent, ...rest) => {
              spans.push(
                parent._tag === "Some" && parent.value._tag === "Span" ? `${parent.value.name} > ${name}` : name
              )
              return base.span(name, parent, ...rest)
            }
          })
        )
      )
    )
  })
})

describe("a typed answer", () => {
  const output = Schema.Struct({ days: Schema.NumberFromString })

  it.effect("is decoded, after the model has been told what was wrong", () =>
    inSession([], ['{"days": true}', 'Here:\n```json\n{"days": "3"}\n```'], function* (session, model) {
      expect((yield* session.prompt("When?", { output })).output).toEqual({ days: 3 })
      expect(userTexts(model.requests[1])[1]).toContain("days: Expected string")
    })
  )

  it.effect("fails after two corrections", () =>
    inSession(
      [],
      () => "Soon.",
      function* (session) {
        expect(yield* Effect.flip(session.prompt("When?", { output }))).toMatchObject({
          _tag: "NoTypedAnswer",
          turn: { steps: 3 }
        })
      }
    )
  )
})

describe("the inbox", () => {
  it.effect("gives steering and context to the next step, and a follow-up a turn of its own", () => {
    const held = gate()
    return inSession([toolOf("wait", () => held.pass)], [{ tool: "wait" }, "One.", "Two."], function* (session, model) {
      const turn = yield* Effect.fork(session.prompt("first"))
      yield* held.reached
      yield* Effect.all([session.followup("later"), session.steer("now"), session.inject("aside"), held.open])
      expect((yield* Fiber.join(turn)).text).toBe("One.")
      yield* session.idle
      expect(model.requests.map(userTexts)).toEqual([
        ["first"],
        ["first", "now", "aside"],
        ["first", "now", "aside", "later"]
      ])
    })
  })

  it.effect("starts a turn for steering, but not for context", () =>
    inSession([], ["One."], function* (session, model) {
      yield* Effect.zipRight(session.inject("aside"), session.idle)
      expect(model.requests).toEqual([])
      yield* Effect.zipRight(session.steer("go"), session.idle)
      expect(model.requests.map(userTexts)).toEqual([["aside", "go"]])
    })
  )
})

describe("cancelling", () => {
  const waitTwice = [[{ tool: "wait" }, { tool: "wait" }], "Next."]

  it.effect("interrupts the tool, closes every call, and drops queued prompts", () => {
    const held = gate()
    return inSession([toolOf("wait", () => held.pass)], waitTwice, function* (session, model) {
      const turn = yield* Effect.fork(session.prompt("first"))
      yield* held.reached
      yield* Effect.zipRight(session.followup("queued"), session.cancel())
      expect((yield* Fiber.join(turn)).stopReason).toBe("aborted")
      expect(resultsOf(session)).toEqual([expect.stringContaining("unknown"), expect.stringContaining("before")])
      yield* session.prompt("again")
      expect(userTexts(model.requests[1])).toEqual(["first", "again"])
    })
  })

  it.effect("follows from interrupting the fiber that waits for the turn", () => {
    const held = gate()
    return inSession([toolOf("wait", () => held.pass)], waitTwice, function* (session) {
      const turn = yield* Effect.fork(session.prompt("first"))
      yield* Effect.zipRight(held.reached, Fiber.interrupt(turn))
      expect(eventsOf(session, "turn/end")).toEqual([{ turn: 1, reason: { kind: "aborted", cause: "user" } }])
    })
  })
})

describe("the stream of events", () => {
  it.effect("has every logged event in order, and the deltas before their message", () =>
    inSession([], ["Hello."], function* (session) {
      const reader = yield* Effect.fork(Stream.runCollect(session.eventsFrom(0)))
      yield* Effect.yieldNow()
      yield* Effect.zipRight(session.prompt("Hi."), session.close())
      const seen = [...(yield* Fiber.join(reader))]
      expect(seen.filter((event) => !SessionEvent.isDelta(event))).toEqual(session.log)
      expect(seen[seen.findIndex(SessionEvent.isDelta) + 1].type).toBe("assistant/message")
    })
  )

  it.scoped("never makes a turn wait for a stalled reader, and buffers few deltas for it", () => {
    const model = {
      ...ScriptedModel.make([]),
      connect: Effect.succeed({
        info: Effect.succeed({ contextWindow: undefined, images: false }),
        generate: (_, onDelta) =>
          Effect.sync(() => {
            for (let index = 0; index < 20_000; index++) onDelta({ kind: "text", text: "x" })
            return { content: [{ type: "text", text: "done" }], finish: "stop", usage: Message.noUsage }
          })
      })
    }
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      const stalled = gate()
      const reader = yield* Effect.fork(Stream.runCollect(Stream.tap(session.eventsFrom(0), () => stalled.pass)))
      yield* stalled.reached
      for (let turn = 0; turn < 5; turn++) yield* session.prompt("Go.")
      yield* Effect.zipRight(session.close(), stalled.open)
      const seen = [...(yield* Fiber.join(reader))]
      expect(seen.filter(SessionEvent.isDelta).length).toBeLessThanOrEqual(1025)
      expect(seen.filter((event) => !SessionEvent.isDelta(event))).toEqual(session.log)
    }).pipe(Effect.provide(Host.layer({ model, presets: [Preset.make("p", [])] })))
  })
})
