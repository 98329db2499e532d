import { once } from "node:events"
import { setImmediate } from "node:timers/promises"
import { describe, expect, it } from "@effect/vitest"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import * as TestClock from "effect/TestClock"
import { AutoCompaction, CompactCommand, Message, ModelError, Preset, type SessionHandle } from "../../../src/index.js"
import { defaultSchedule, withRetries } from "../../../src/layers/models/retry.js"
import { anthropicEvents } from "../../support/anthropicServer.js"
import { chatServer, chunk } from "../../support/chatServer.js"
import { type Body, type Raw, sse, startStream, status } from "../../support/modelServer.js"
import { responsesEvents } from "../../support/responsesServer.js"
import { eventsOf } from "../../support/sessions.js"
import { anthropic, chat, converse, inSession, Model, responses, start } from "./harness.js"

/** Writes until the client hangs up. */
const endless = (opening: string, piece: string): Raw => ({
  raw: async (response) => {
    const closed = once(response, "close")
    startStream(response).write(opening)
    while (!response.destroyed) if (!response.write(piece)) await Promise.race([once(response, "drain"), closed])
  }
})

describe("an endless reply", () => {
  const long = "x".repeat(8_000)
  /** The events before the first piece, and that piece. */
  const split = (all: Array<Body>) => {
    const at = all.findIndex((event) => JSON.stringify(event).includes("xxxx"))
    return endless(all.slice(0, at).map(sse).join(""), sse(all[at]))
  }
  const call = { tool: "echo", input: long }
  const fragment = (fields: object) => sse(chunk({ tool_calls: [fields] }))

  it.each([
    [chat, "replyBytes", endless("", sse(chunk({ content: long })))],
    [chat, "replyBytes", endless("", sse(chunk({ reasoning_details: [{ data: long }] })))],
    [chat, "replyBytes", endless("", fragment({ function: { name: "echo", arguments: "{}" } }))],
    [chat, "toolArgumentBytes", endless("", fragment({ id: "a", function: { arguments: long } }))],
    [anthropic, "replyBytes", split(anthropicEvents([{ reasoning: long }]))],
    [anthropic, "toolArgumentBytes", split(anthropicEvents([call]))],
    [responses, "replyBytes", split(responsesEvents([long]))],
    [responses, "toolArgumentBytes", split(responsesEvents([call]))]
  ])("fails only its turn, at once (%#)", async (protocol, limit, reply) => {
    const { model, requests } = await start(protocol, [reply, "Fine."])
    const [error, next] = await inSession(
      model,
      (session) => Effect.all([Effect.flip(session.prompt("1")), session.prompt("2")]),
      {
        limits: { replyBytes: 100_000, toolArgumentBytes: 50_000 }
      }
    )
    expect([error.message, next.text, requests.length]).toEqual([
      expect.stringContaining(`limits.${limit}`),
      "Fine.",
      2
    ])
  })

  it.each([chat, anthropic])("that is one event is stopped too: $name", async (protocol) => {
    const { model } = await start(protocol, [endless("data: ", "x".repeat(1 << 20))])
    const error = await inSession(model, (session) => Effect.flip(session.prompt("1")), { modelRetry: Schedule.stop })
    expect(error.message).toContain("33554432")
  })
})

describe("fallback", () => {
  const chain = async (...scripts: Array<Parameters<typeof chatServer>[0]>) => {
    const servers = await Promise.all(scripts.map((script) => chatServer(script)))
    const names = scripts.map((_, n) => `openai-compatible/m${n}`)
    const models = servers.map(({ baseUrl }, n) => Model.openaiCompatible(`m${n}`, { baseUrl, fallback: names }))
    return { models, counts: () => servers.map(({ requests }) => requests.length) }
  }

  it("goes on after the retries or at once with no credit, stays for the turn, and starts afresh at the next", async () => {
    const down = status(503, "")
    const { models, counts } = await chain([down, down, down, "First."], () => status(402, ""), [
      { tool: "echo" },
      "Third."
    ])
    await inSession(models, (session) =>
      Effect.gen(function* () {
        expect([(yield* session.prompt("1")).text, counts()]).toEqual(["Third.", [3, 1, 2]])
        expect([(yield* session.prompt("2")).text, session.model]).toEqual(["First.", "openai-compatible/m0"])
        const logged = eventsOf(session, "request/header").map(({ header }) => header.config.model.slice(-2))
        expect(logged).toEqual(["m0", "m1", "m2", "m0"])
        expect(eventsOf(session, "session/notice").map(({ text }) => text)).toEqual([
          expect.stringMatching(/^Going on with \S+m1 .*m0 is busy/),
          expect.stringMatching(/^Going on with \S+m2 .*m1 has no credit/)
        ])
      })
    )
  })

  it("does not hide a wrong key, and fails with the last model's error", async () => {
    const { models, counts } = await chain([status(401, ""), status(402, "")], () => status(402, ""))
    const errors = await inSession(models, (session) =>
      Effect.forEach(["1", "2"], (each) => Effect.flip(session.prompt(each)))
    )
    expect(errors).toMatchObject([{ reason: "authentication" }, { reason: "no-credit", model: "openai-compatible/m1" }])
    expect(counts()).toEqual([2, 1])
  })

  it("writes a summary too", async () => {
    const { models } = await chain(() => status(402, ""), ["Hello.", "A summary."])
    const presets = [Preset.make("compacting", [AutoCompaction.plugin, CompactCommand.plugin])]
    const compact = (session: SessionHandle) =>
      Effect.as(Effect.zip(session.prompt("1"), session.command("/compact")), session)
    const session = await inSession(models, compact, { presets })
    expect(eventsOf(session, "usage/added")).toMatchObject([{ source: "compaction", model: "openai-compatible/m1" }])
    expect(eventsOf(session, "session/notice")[1].text).toContain("m1 for the summary")
  })

  it("that cannot be used is refused before it is needed", async () => {
    const { model } = await start(chat, [], { fallback: ["ollama/missing"] })
    await expect(converse(model)).rejects.toThrow(/A fallback of deepseek.*no model named "ollama\/missing"/)
  })
})

describe("the line for a model", () => {
  const reply = { content: [], finish: "stop", usage: Message.noUsage }
  const busy = (fields: object) =>
    new ModelError({ reason: "busy", model: "m", message: "Busy.", status: 429, ...fields })

  /** Starts one request for each number, in order. `answer` is the provider. */
  const crowd = (
    size: number,
    answer: (n: number, now: number) => Effect.Effect<unknown, ModelError>,
    maxConcurrent?: number
  ) =>
    Effect.gen(function* () {
      const tries: Array<[n: number, at: number]> = []
      const generate = ({ system }: Body) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) => {
          tries.push([Number(system), now])
          return Effect.as(answer(Number(system), now), reply)
        })
      const client = withRetries({ info: Effect.never, generate }, defaultSchedule, maxConcurrent)
      const ask = (n: number) =>
        Effect.fork(
          Effect.either(client.generate({ system: String(n), messages: [], tools: [] })).pipe(
            Effect.withRandom(Random.make(n))
          )
        )
      const fibers = yield* Effect.forEach(Array(size).keys(), ask)
      const failures = Effect.map(Fiber.joinAll(fibers), (all) => all.filter(({ _tag }) => _tag === "Left").length)
      return { tries, fibers, ask, failures }
    })

  /** The test clock takes real time for each sleeper that it wakes, so thousands of them get a plain one. */
  const onQuickClock = <A, E>(effect: Effect.Effect<A, E>) => {
    let now = 0
    const sleepers = new Set<{ at: number; wake: () => void }>()
    const clock = Object.assign(Clock.make(), {
      unsafeCurrentTimeMillis: () => now,
      currentTimeMillis: Effect.sync(() => now),
      sleep: (duration: Body) =>
        Effect.async<void>((resume) => {
          const sleeper = { at: now + Duration.toMillis(duration), wake: () => resume(Effect.void) }
          sleepers.add(sleeper)
          return Effect.sync(() => sleepers.delete(sleeper))
        })
    })
    return Effect.gen(function* () {
      const fiber = yield* Effect.fork(Effect.withClock(effect, clock))
      while (fiber.unsafePoll() === null) {
        yield* Effect.promise(() => setImmediate())
        const due = [...sleepers]
        if (due.length > 0) now = Math.ceil(Math.min(...due.map(({ at }) => at)) / 20) * 20
        for (const sleeper of due) if (sleeper.at <= now && sleepers.delete(sleeper)) sleeper.wake()
      }
      return yield* Fiber.join(fiber)
    })
  }

  it.effect.each([
    { retryAfterMs: 1000, replyMs: 50 },
    { retryAfterMs: 1000, replyMs: 60_000 },
    { retryAfterMs: undefined, replyMs: 50 }
  ])("500 requests at 10 a second all succeed: %j", ({ retryAfterMs, replyMs }) =>
    Effect.gen(function* () {
      const served: Array<[n: number, second: number]> = []
      const { tries, failures } = yield* crowd(500, (n, now) => {
        const second = Math.floor(now / 1000)
        if (served.at(-10)?.[1] === second) return Effect.delay(busy({ retryAfterMs }), 20)
        served.push([n, second])
        return Effect.sleep(replyMs)
      })
      expect(yield* failures).toBe(0)
      if (retryAfterMs === undefined) return
      // One that backs off for longer than it was asked to is overtaken meanwhile.
      expect(served.filter(([n], place) => Math.abs(n - place) > 10)).toEqual([])
      expect(tries.length).toBeLessThan(1200)
    }).pipe(onQuickClock)
  )

  it.effect("when nothing gets through, those who wait fail with the first", () =>
    Effect.gen(function* () {
      const { failures } = yield* crowd(500, () => Effect.delay(busy({ retryAfterMs: 1000 }), 20))
      expect(yield* failures).toBe(500)
      expect(yield* Clock.currentTimeMillis).toBeLessThan(30_000)
    }).pipe(onQuickClock)
  )

  it.effect("a request that itself causes a 500 spends its retries, however well others do", () =>
    Effect.gen(function* () {
      const { tries, failures } = yield* crowd(60, (n) => (n === 0 ? busy({ status: 500 }) : Effect.sleep(n * 1000)))
      expect([yield* failures, tries.filter(([n]) => n === 0).length]).toEqual([1, 6])
    }).pipe(onQuickClock)
  )

  it.effect("one Retry-After holds the others back", () =>
    Effect.gen(function* () {
      const { tries, ask } = yield* crowd(1, (_, now) => (now === 0 ? busy({ retryAfterMs: 5000 }) : Effect.void))
      yield* TestClock.adjust(1000)
      yield* ask(1)
      yield* TestClock.adjust(9000)
      expect(tries).toEqual([
        [0, 0],
        [0, 5000],
        [1, 5000]
      ])
    })
  )

  it.effect("maxConcurrent lets them in by turns, and one that is cancelled gives up its place", () =>
    Effect.gen(function* () {
      const { tries, fibers } = yield* crowd(6, () => Effect.sleep(1000), 2)
      yield* TestClock.adjust(500)
      yield* Fiber.interrupt(fibers[2])
      yield* Fiber.interrupt(fibers[0])
      yield* TestClock.adjust(5000)
      expect(tries).toEqual([
        [0, 0],
        [1, 0],
        [3, 500],
        [4, 1000],
        [5, 1500]
      ])
    })
  )
})
