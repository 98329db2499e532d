import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import * as Schema from "effect/Schema"
import {
  AutoCompaction,
  CompactCommand,
  Message,
  ModelError,
  type ModelRequest,
  Registry,
  ResultPruner,
  TodoTool,
  Tool
} from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { agentWorld, textOfRequest } from "../../../support/agent.js"
import { eventsOf, resultsOf, standing } from "../../../support/sessions.js"

const dump = Tool.make("dump", {
  description: "Gives this many characters.",
  parameters: Schema.Struct({ n: Schema.Number }),
  execute: ({ n }) => Effect.succeed(`<${"x".repeat(n)}>`)
})
const parts = [AutoCompaction.plugin, CompactCommand.plugin, dump]
const dumps = (...sizes: Array<number>) => sizes.map((n) => ({ tool: "dump", input: { n } }))
const isSummaryRequest = ({ tools }: ModelRequest) => tools.length === 0
const failure = (reason: ModelError["reason"]) =>
  new ModelError({ reason, model: "m", message: `The provider says ${reason}.` })

interface Provider {
  window: number
  tellsWindow?: boolean
  bytesPerToken?: number
  summary?: (request: ModelRequest) => ReturnType<Extract<ScriptedModel.Step, Function>>
}

/** Plays the replies, refuses a request that does not fit, and reports the true size of one that does. */
const provider = (replies: Array<ScriptedModel.Part | Array<ScriptedModel.Part>>, options: Provider) => {
  const { window, tellsWindow = true, bytesPerToken = 4, summary = () => "THE SUMMARY" } = options
  const state = { overflows: 0, summaries: 0, played: 0 }
  const model = ScriptedModel.make(
    (request) => {
      const text = request.messages.flatMap(({ content }) => content.map((block) => JSON.stringify(block))).join("")
      const inputTokens = Math.ceil((request.system + text + JSON.stringify(request.tools)).length / bytesPerToken)
      if (inputTokens > window) return (state.overflows++, Effect.fail(failure("context-overflow")))
      if (isSummaryRequest(request)) return (state.summaries++, summary(request))
      const content = [replies[state.played++] ?? "done"]
        .flat()
        .map((part): Message.AssistantBlock =>
          typeof part === "string"
            ? { type: "text", text: part }
            : { type: "tool-call", id: "", name: part.tool, arguments: JSON.stringify(part.input) }
        )
      return { content, finish: "stop", usage: { inputTokens, outputTokens: 5 } }
    },
    { contextWindow: tellsWindow ? window : undefined }
  )
  return { model, state }
}

const many = (count: number, size: number) => dumps(...Array<number>(count).fill(size))

describe("automatic compaction", () => {
  it.scoped.each([4, 1.5])(
    "comes before the window is full, at %d bytes a token, and keeps the request",
    (bytesPerToken) =>
      Effect.gen(function* () {
        const { model, state } = provider(many(40, 1_000), { window: 6_000, bytesPerToken })
        const { session, lastRequest, warnings } = yield* agentWorld(parts, { model })
        expect(yield* session.prompt("THE TASK")).toMatchObject({ stopReason: "completed", steps: 41 })
        expect(state.overflows).toBe(0)
        expect(eventsOf(session, "compaction/done").length).toBeGreaterThanOrEqual(2)
        expect(textOfRequest(lastRequest())).toMatch(/THE SUMMARY[^]*THE TASK[^]*<x{1000}>$/)
        expect(eventsOf(session, "tool/result")).toHaveLength(40)
        expect(warnings).toEqual([])
      })
  )

  it.scoped("recovers from the provider's overflow error when the window is unknown", () =>
    Effect.gen(function* () {
      const { model, state } = provider(many(30, 1_000), { window: 3_000, tellsWindow: false })
      const { session } = yield* agentWorld(parts, { model })
      expect(yield* session.prompt("Go.")).toMatchObject({ stopReason: "completed", steps: 31 })
      expect(state.overflows).toBeGreaterThan(0)
    })
  )

  it.scoped("cuts a result that is larger than the window, and the log keeps it whole", () =>
    Effect.gen(function* () {
      const { model, state } = provider([dumps(40_000, 10)], { window: 3_000 })
      const { session } = yield* agentWorld(parts, { model })
      yield* session.prompt("Go.")
      expect(resultsOf(session)).toEqual([expect.stringContaining("Ask for less"), "<xxxxxxxxxx>"])
      expect(JSON.stringify(eventsOf(session, "tool/result"))).toContain("x".repeat(40_000))
      expect(state).toMatchObject({ overflows: 0, summaries: 0 })
    })
  )

  it.scoped("fails a prompt that alone is too long, and goes on with the next", () =>
    Effect.gen(function* () {
      const { session } = yield* agentWorld(parts, provider([], { window: 2_000 }))
      expect(yield* Effect.flip(session.prompt("y".repeat(50_000)))).toMatchObject({ reason: "context-overflow" })
      expect((yield* session.prompt("Never mind.")).text).toBe("done")
    })
  )

  it.scoped("says once that the prompt leaves little of the window", () =>
    Effect.gen(function* () {
      const prompt = standing(Registry.section({ name: "long", text: "p".repeat(12_000) }))
      const { session, warnings } = yield* agentWorld([...parts, prompt], provider(many(8, 500), { window: 4_000 }))
      expect((yield* session.prompt("Go.")).stopReason).toBe("completed")
      expect(warnings).toEqual([expect.stringContaining("leaves little")])
    })
  )

  it.scoped("only prunes old results when that is enough", () =>
    Effect.gen(function* () {
      const { model, state } = provider(many(5, 4_000), { window: 6_000 })
      const pruner = ResultPruner.plugin.with({ thresholdChars: 500, headChars: 20, tailChars: 5 })
      const { session } = yield* agentWorld([...parts, pruner], { model })
      yield* session.prompt("Go.")
      expect(resultsOf(session)[0]).toMatch(/^<x{19}\n\[.*\]\nxxxx>$/)
      expect(resultsOf(session)[4]).toHaveLength(4_002)
      expect(state).toMatchObject({ overflows: 0, summaries: 0 })
    })
  )

  it.scoped("goes on after a failed summary, and does not try again at every step", () =>
    Effect.gen(function* () {
      const { model, state } = provider([...dumps(20_000, 12_000), ...many(6, 10)], {
        window: 10_000,
        summary: () => ""
      })
      const { session, warnings } = yield* agentWorld(parts, { model })
      expect((yield* session.prompt("Go.")).stopReason).toBe("completed")
      expect(
        resultsOf(session)
          .slice(0, 2)
          .map(({ length }) => length)
      ).toEqual([20_002, 12_002])
      expect(state.summaries).toBe(1)
      expect(warnings).toEqual([expect.stringContaining("not compacted")])
    })
  )

  it.scoped("never parts a call from its result, whatever the sizes, and resumes to the same history", () =>
    Effect.gen(function* () {
      const step = FastCheck.array(FastCheck.oneof(FastCheck.nat(600), FastCheck.nat(20_000)), { maxLength: 4 })
      const runs = FastCheck.sample(FastCheck.array(step, { minLength: 15, maxLength: 15 }), { seed: 7, numRuns: 8 })
      for (const [run, steps] of runs.entries()) {
        const replies = steps.map((sizes) => ["Next.", ...dumps(...sizes)])
        const { model, state } = provider(replies, { window: 3_000, tellsWindow: run % 2 === 0 })
        const { session, sessions } = yield* agentWorld([...parts, ResultPruner.plugin], { model })
        while (state.played < steps.length) yield* session.prompt("Go on.")
        for (const { messages } of model.requests) {
          const calls = messages.flatMap(({ content }) => content.flatMap((b) => (b.type === "tool-call" ? b.id : [])))
          expect(messages.flatMap((message) => (message.role === "tool" ? message.callId : []))).toEqual(calls)
          expect(messages[0].role).toBe("user")
        }
        expect(eventsOf(session, "history/replaced").length).toBeGreaterThan(0)
        yield* session.close()
        expect((yield* sessions.resume(session.id)).history).toEqual(session.history)
      }
    })
  )
})

describe("/compact", () => {
  it.scoped("summarises everything as asked, tells listeners, and restates the task list", () =>
    Effect.gen(function* () {
      const heard: Array<unknown> = []
      const hear = (input: unknown) => Effect.sync(() => void heard.push(input))
      const listeners = standing(Registry.on("compaction/start", hear), Registry.on("compaction/end", hear))
      const todo = { tool: "todo_write", input: { todos: [{ content: "Ship it", status: "pending" }] } }
      const { model } = provider([todo], { window: 50_000 })
      const { session, lastRequest } = yield* agentWorld([...parts, TodoTool.plugin, listeners], { model })
      expect(yield* session.command("/compact")).toMatchObject({
        kind: "error",
        text: expect.stringContaining("nothing")
      })
      yield* session.prompt("OLD WORDS")
      expect((yield* session.command("/compact keep the API")).kind).toBe("success")
      expect(textOfRequest(lastRequest())).toMatch(/OLD WORDS[^]*keep the API/)
      yield* session.prompt("Next.")
      expect(textOfRequest(lastRequest())).toMatch(/THE SUMMARY[^]*\[ \] Ship it\nNext\.$/)
      expect(textOfRequest(lastRequest())).not.toContain("OLD WORDS")
      expect(heard).toEqual([
        { trigger: "manual", instructions: "keep the API" },
        { trigger: "manual", summary: "THE SUMMARY" }
      ])
    })
  )

  it.scoped.each([true, false])(
    "summarises a history that no request can hold part by part (window known: %s)",
    (tellsWindow) =>
      Effect.gen(function* () {
        // Each summary repeats the marks that it was shown, so a part that is left out would be missed.
        const summary = (request: ModelRequest) =>
          textOfRequest(request)
            .match(/mark-\d+/g)
            ?.join(" ") ?? ""
        const { model, state } = provider([], { window: 2_000, tellsWindow, summary })
        const { session } = yield* agentWorld(parts, { model })
        const marks = Array.from({ length: 20 }, (_, n) => `mark-${n}`)
        const messages = marks.map((mark) => Message.userMessage(`${mark} ${"z".repeat(1_000)}`))
        yield* session.replaceHistory({ start: 0, count: 0 }, messages)
        yield* session.command("/compact")
        expect(session.history.map(({ content }) => Message.textOf(content))).toEqual([
          expect.stringContaining(marks.join(" "))
        ])
        expect(state.summaries).toBeGreaterThan(2)
      })
  )

  it.scoped.each(["stop", "length"] as const)("counts the tokens of a summary that ends with %s", (finish) =>
    Effect.gen(function* () {
      const usage = { inputTokens: 700, outputTokens: 30 }
      const summary = () => ({ content: [{ type: "text", text: "Short." }], finish, usage })
      const { session } = yield* agentWorld(parts, { model: provider(dumps(100), { window: 50_000, summary }).model })
      const turn = yield* session.prompt("Go.")
      yield* session.command("/compact")
      expect(session.usage).toMatchObject({
        inputTokens: turn.usage.inputTokens + 700,
        outputTokens: turn.usage.outputTokens + 30
      })
    })
  )

  it.scoped.each<[string, Provider["summary"]]>([
    ["no-credit", () => Effect.fail(failure("no-credit"))],
    ["empty", () => " "],
    ["cut off", () => ({ content: [{ type: "text", text: "Half" }], finish: "length", usage: Message.noUsage })],
    ["blocked: not now", undefined]
  ])("loses nothing when the summary is %s", ([why, summary]) =>
    Effect.gen(function* () {
      const blocker = standing(Registry.on("compaction/start", () => Effect.succeed({ block: "not now" })))
      const { model } = provider(dumps(100), { window: 50_000, summary })
      const { session } = yield* agentWorld(summary ? parts : [...parts, blocker], { model })
      yield* session.prompt("Go.")
      const before = [...session.history]
      expect(yield* session.command("/compact")).toEqual({ kind: "error", text: expect.stringContaining(why) })
      expect(session.history).toEqual(before)
    })
  )
})
