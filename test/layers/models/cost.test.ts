import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { AutoCompaction, CompactCommand, Commands, Subagent } from "../../../src/index.js"
import { lookUp } from "../../../src/layers/models/catalogue.js"
import { describeUsage } from "../../../src/layers/shared/text/describeUsage.js"
import { ScriptedModel } from "../../../src/testing.js"
import { agentWorld } from "../../support/agent.js"
import { chatServer, chunk } from "../../support/chatServer.js"
import { events, sse, startStream, status } from "../../support/modelServer.js"
import { eventsOf, toolOf } from "../../support/sessions.js"
import { anthropic, chat, converse, inSession, Model, protocols, start } from "./harness.js"

const entry = (name: string, baseUrl?: string) => {
  const [provider, ...id] = name.split("/")
  return lookUp({ provider, id: id.join("/"), baseUrl: baseUrl === undefined ? undefined : new URL(baseUrl) })
}

it.each([
  // 40,000 fresh at $3, 50,000 read at $0.30, 10,000 written at $3.75, 1,000 out at $15.
  ["anthropic/claude-sonnet-4-6", 100_000, 50_000, 10_000, 0.12 + 0.015 + 0.0375 + 0.015],
  // 50,000 fresh at $1.25, 50,000 read at $0.125, 1,000 out at $10.
  ["openai/gpt-5", 100_000, 50_000, 0, 0.0625 + 0.00625 + 0.01],
  // $2 in and $10 out, but above 272,000 tokens $4 and $15 for the whole request.
  ["openai/gpt-6.2-sol", 200_000, 0, 0, 0.4 + 0.01],
  ["openai/gpt-6.2-sol", 300_000, 0, 0, 1.2 + 0.015],
  // 50,000 fresh at $1.50, 50,000 read at $0.15, 1,000 out at $9.
  ["google/gemini-3.5-flash", 100_000, 50_000, 0, 0.075 + 0.0075 + 0.009],
  // More cached than sent cannot be, and must not end the turn.
  ["openai/gpt-5", 1, 8_000, 0, 0.001 + 0.01]
])(
  "%s with %i tokens in costs what its list prices give",
  (name, inputTokens, cacheReadTokens, cacheWriteTokens, dollars) => {
    expect(entry(name).cost?.({ inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens: 1_000 })).toBeCloseTo(
      dollars,
      10
    )
  }
)

it.each([
  ["anthropic/claude-haiku-4-5", undefined, 200_000, true],
  ["anthropic/claude-opus-4-6", undefined, 1_000_000, true],
  ["anthropic/claude-sonnet-9-1", undefined, 1_000_000, false],
  ["openai/gpt-5", undefined, 272_000, true],
  ["openai/gpt-6.1-sol", undefined, 1_050_000, true],
  ["openai-compatible/deepseek-flash", "https://api.deepseek.com", 1_000_000, true],
  ["openai-compatible/gpt-5", "https://llm.example.com/v1", undefined, false],
  ["anthropic/claude-opus-4-6", "https://api.deepseek.com/anthropic", 1_000_000, false],
  ["ollama/gpt-5", undefined, undefined, false]
])("%s at %s has a window of %s, and is priced: %s", (name, baseUrl, window, isPriced) => {
  const { contextWindow, cost } = entry(name, baseUrl)
  expect([contextWindow, cost !== undefined]).toEqual([window, isPriced])
})

it("a given price beats the catalogue's, and one unknown price makes the total unknown", async () => {
  const priced = await start(anthropic, [], { price: { input: 100, output: 1000, cacheRead: 10 } })
  const local = Model.openaiCompatible("m", { baseUrl: (await chatServer()).baseUrl })
  await inSession([priced.model, local], (session) =>
    Effect.gen(function* () {
      // 10 fresh and 20 written at $100, 70 read at $10, 5 out at $1,000.
      expect(describeUsage((yield* session.prompt("1")).usage)).toBe("100 tokens in (70 cached), 5 out, $0.0087")
      yield* session.setModel(local.name)
      yield* session.prompt("2")
      expect(describeUsage(session.usage)).toMatch(/, cost unknown$/)
    })
  )
})

describe.each(protocols)("$name", (protocol) => {
  const price = { input: 1, output: 1 }
  const begun = protocol.unfinished("x".repeat(400))

  it("counts a cancelled reply", async () => {
    const { model } = await start(protocol, [{ raw: (r) => startStream(r).write(begun.map(sse).join("")) }], { price })
    const { usage, total } = await inSession(model, (session) =>
      Effect.gen(function* () {
        const text = Stream.filter(session.events, ({ type }) => type === "assistant/delta")
        const turn = yield* Effect.fork(session.prompt("y".repeat(4000)))
        yield* Stream.runHead(text)
        yield* session.cancel()
        return { ...(yield* Fiber.join(turn)), total: session.usage }
      })
    )
    // Claude has reported the prompt's size by then.
    expect(usage.inputTokens).toEqual(protocol === anthropic ? 100 : expect.toSatisfy((n) => n > 1000 && n < 1300))
    expect([50, 100]).toContain(usage.outputTokens)
    expect(total).toMatchObject({ estimated: true, cost: (usage.inputTokens + usage.outputTokens) / 1e6 })
  })

  it("counts a reply that broke off, and not a refusal", async () => {
    const { model } = await start(protocol, [status(503, ""), events(...begun), "Whole."], { price })
    const added = await inSession(model, (session) =>
      Effect.map(session.prompt("Go."), () => eventsOf(session, "usage/added"))
    )
    expect(added).toMatchObject([{ source: "unfinished", model: model.name, usage: { outputTokens: 100 } }])
  })
})

it("a reply with no usage is not free", async () => {
  const { model } = await start(chat, [events(chunk({ content: "Hi." }, "stop"))])
  expect((await converse(model, "Go.")).usage).toMatchObject({
    estimated: true,
    cost: expect.toSatisfy((cost) => cost > 0)
  })
})

describe("limits.maxCost", () => {
  /** Each reply costs $0.10. */
  const costing = (script: Parameters<typeof ScriptedModel.make>[0], name = "paid/model") =>
    ScriptedModel.make(script, {
      name,
      usage: { inputTokens: 1000, outputTokens: 0 },
      price: { input: 100, output: 0 }
    })
  const parts = [
    toolOf("work", Effect.succeed),
    Subagent.plugin.with({ provider: "spawn" }),
    AutoCompaction.plugin,
    CompactCommand.plugin,
    Commands.plugin
  ]
  const stopped = { stopReason: "token-budget", stopMessage: expect.stringMatching(/limit of \$\d.*maxCost/) }

  it.scoped("holds over turns and a restart, for summaries too, until it is raised", () =>
    Effect.gen(function* () {
      const model = costing(() => ({ tool: "work" }))
      const { session, sessions, at } = yield* agentWorld(parts, {
        model,
        settings: () => ({ limits: { maxCost: 1, maxSteps: 6 } })
      })
      yield* session.prompt("1")
      expect(yield* session.prompt("2")).toMatchObject({ ...stopped, steps: 4, usage: { cost: 0.4 } })
      expect((yield* session.command("/compact")).text).toContain("maxCost")
      yield* session.close()

      const restarted = yield* agentWorld(parts, { model, settings: () => ({ home: at("home/.bridle") }) })
      const resumed = yield* restarted.sessions.resume(session.id)
      expect(yield* resumed.prompt("3")).toMatchObject({ ...stopped, steps: 0 })
      expect(model.requests).toHaveLength(10)
      yield* resumed.close()
      const raised = yield* sessions.resume(session.id, { limits: { maxCost: 1.2 } })
      expect(yield* raised.prompt("4")).toMatchObject({ ...stopped, steps: 2 })
    })
  )

  it.scoped("stops a subagent at its parent's total, and /usage itemises it", () =>
    Effect.gen(function* () {
      const delegate = { tool: "subagent", input: { description: "Look", prompt: "Look." } }
      const model = costing(["Hello.", "A summary.", delegate, { tool: "work" }, { tool: "work" }])
      const { session } = yield* agentWorld(parts, { model, settings: () => ({ limits: { maxCost: 0.5 } }) })
      yield* session.prompt("1")
      yield* session.command("/compact")
      expect(yield* session.prompt("2")).toMatchObject(stopped)
      expect((yield* session.command("/usage")).text.split("\n")).toEqual([
        "2 turns: 5,000 tokens in, 0 out, $0.50",
        expect.stringMatching(/^paid\/model +2,000 tokens in, 0 out, \$0.20$/),
        expect.stringMatching(/^paid\/model \(compaction\) +1,000 .* \$0.10$/),
        expect.stringMatching(/^paid\/model \(subagent \w{8} Look\) +2,000 .* \$0.20$/)
      ])
    })
  )

  it.scoped("is refused for a model or a fallback with no price", () =>
    Effect.gen(function* () {
      const unpriced = ScriptedModel.make(() => "Hi.")
      const models = [unpriced, { ...costing([], "paid/first"), fallback: [unpriced.name] }]
      const { sessions } = yield* agentWorld([], { model: costing([]), settings: () => ({ models }) })
      const limits = { maxCost: 1 }
      const errors = [
        yield* Effect.flip(sessions.open({ limits, model: unpriced.name })),
        yield* Effect.flip(sessions.open({ limits, model: "paid/first" })),
        yield* Effect.flip((yield* sessions.open({ limits })).setModel(unpriced.name))
      ]
      for (const { message } of errors) expect(message).toContain("the price of scripted/model is unknown")
    })
  )
})
