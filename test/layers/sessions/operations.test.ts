import { expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, Layer, Logger, Schema, Tracer } from "effect"
import { vi } from "vitest"
import { z } from "zod"
import { Tool } from "../../../src/index.js"
import { inSession, resultsOf, toolOf } from "../../support/sessions.js"

const secret = "postgres://app:hunter2@db/orders at /srv/app/orders.ts"
const crash = toolOf("crash", () => Effect.die(new Error(secret)))

const recorded = <A>(effect: Effect.Effect<A>) =>
  Effect.gen(function* () {
    const [spans, logs] = [[], []]
    const native = yield* Effect.tracer
    const span = (...args) => (spans.push(native.span(...args)), spans.at(-1))
    const logger = Logger.make(({ logLevel, message, cause, annotations }) =>
      logs.push({
        level: logLevel.label,
        message: String(message),
        cause: Cause.pretty(cause),
        ...Object.fromEntries(annotations)
      })
    )
    const watching = Layer.merge(
      Layer.setTracer(Tracer.make({ span, context: (run) => run() })),
      Logger.replace(Logger.defaultLogger, logger)
    )
    const value = yield* Effect.provide(effect, watching)
    return { value, logs, spansOf: (name: string) => spans.filter((each) => each.name === name) }
  })

const resultsWith = (tools, script) =>
  inSession(tools, script, function* (session) {
    yield* session.prompt("Go.")
    return resultsOf(session)
  })

it.effect("a defect is logged with its cause and fails its span, and the model learns nothing of it", () =>
  Effect.gen(function* () {
    const preview = toolOf("preview", () => Effect.void, {
      access: "external",
      preview: () => Effect.die(new Error(secret))
    })
    const rejects = toolOf("rejects", () => Effect.tryPromise(() => Promise.reject(new Error("Order 7 is locked."))))
    const script = [[{ tool: "crash" }, { tool: "preview" }, { tool: "rejects" }], "Done."]
    const { value, logs, spansOf } = yield* recorded(resultsWith([crash, preview, rejects], script))
    expect(value.join()).not.toMatch(/hunter2|srv/)
    expect(value).toEqual([
      expect.stringContaining("crash failed"),
      expect.stringContaining("preview failed"),
      "Error: Order 7 is locked."
    ])
    expect(logs).toMatchObject(
      ["crash", "preview"].map((tool) => ({ level: "ERROR", tool, cause: expect.stringContaining(secret) }))
    )
    expect(
      spansOf("bridle.tool").map(({ status, attributes }) => [
        Exit.isFailure(status.exit),
        attributes.get("error.type")
      ])
    ).toEqual([
      [true, "defect"],
      [true, "defect"],
      [false, "TOOL_FAILED"]
    ])
  })
)

it.live("with Effect's default logger, a defect goes to standard error", () =>
  Effect.gen(function* () {
    const out = vi.spyOn(console, "log")
    const err = vi.spyOn(process.stderr, "write").mockReturnValue(true)
    yield* resultsWith([crash], [{ tool: "crash" }, "Done."])
    const [printed, written] = [out.mock.calls.length, err.mock.calls.join()]
    vi.restoreAllMocks()
    expect([printed, written]).toEqual([0, expect.stringContaining("hunter2")])
  })
)

it.effect("a failed turn is logged if nobody waits for it", () =>
  Effect.gen(function* () {
    const { logs, spansOf } = yield* recorded(
      inSession([], [], function* (session) {
        yield* Effect.flip(session.prompt("Told."))
        yield* session.followup("Untold.")
        yield* session.idle
      })
    )
    expect(logs).toMatchObject([
      { level: "ERROR", message: "turn failed", turn: 2, reason: expect.stringContaining("no reply") }
    ])
    for (const name of ["bridle.turn", "bridle.model"])
      expect(spansOf(name)[0].attributes.get("error.type")).toBe("invalid-request")
  })
)

it.effect("spans have the GenAI attributes", () =>
  Effect.gen(function* () {
    const { spansOf } = yield* recorded(
      resultsWith([toolOf("echo", Effect.succeed)], [{ tool: "echo", id: "c1" }, "Done."])
    )
    const genAi = (name: string) =>
      Object.fromEntries(
        [...spansOf(name)[0].attributes].flatMap(([key, value]) =>
          key.startsWith("gen_ai.") ? [[key.slice(7), value]] : []
        )
      )
    const conversation = { "conversation.id": spansOf("bridle.turn")[0].attributes.get("bridle.session") }
    expect(genAi("bridle.turn")).toEqual({ ...conversation, "operation.name": "invoke_agent", "agent.name": "test" })
    expect(genAi("bridle.tool")).toEqual({
      ...conversation,
      "operation.name": "execute_tool",
      "tool.name": "echo",
      "tool.call.id": "c1",
      "tool.type": "function"
    })
    expect(genAi("bridle.model")).toEqual({
      ...conversation,
      "operation.name": "chat",
      "provider.name": "scripted",
      "request.model": "scripted/model",
      "response.model": "scripted/model",
      "response.finish_reasons": ["tool_calls"],
      "usage.input_tokens": 10,
      "usage.output_tokens": 5
    })
  })
)

it.each([
  [{ parameters: z.string() }, `"parameters" of tool "t" must be an object's schema`],
  [
    { parameters: { type: "object" }, jsonSchema: { type: "object" } },
    '"parameters" of tool "t" must be an Effect Schema'
  ],
  [{ success: z.string() }, '"success" of tool "t" must be an Effect Schema'],
  [{ execute: async () => "done" }, "Effect.tryPromise"],
  [{ execute: function* () {} }, "Effect.gen"],
  [{ execute: Effect.void }, "must be a function"],
  [{ preview: async () => ({}) }, '"preview" of tool "t" must return an Effect']
])("Tool.make refuses the wrong kind of schema or function: %#", (wrong, message) => {
  const options = { description: "", parameters: Schema.Struct({}), execute: () => Effect.void, ...wrong }
  expect(() => Tool.make("t", options)).toThrow(message)
})
