import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import * as TestClock from "effect/TestClock"
import type { Server } from "../../../src/layers/mcp/FakeMcpConnector.js"
import * as Mcp from "../../../src/mcp.js"
import * as HostSettings from "../../../src/programs/host/settings.js"
import { FakeMcpConnector } from "../../../src/testing.js"

const endpoint = { transport: "stdio", command: "unused", args: [], env: {}, cwd: "." } as const

const supervised = Effect.fnUntraced(function* (given: Server, policy: Partial<Mcp.McpPolicy> = {}) {
  const fake = FakeMcpConnector.make({ srv: { tools: { echo: () => "echo" }, ...given } })
  const services = yield* Layer.build(
    Layer.provide(Mcp.McpSupervisorLive.layer(), [fake.layer, HostSettings.layer({})])
  )
  const supervisor = Context.get(services, Mcp.McpSupervisor)
  const server = yield* supervisor.supervise({ name: "srv", endpoint, policy })
  yield* TestClock.adjust(0)
  const gaps = () => fake.attempts.slice(1).map(({ at }, index) => at - fake.attempts[index].at)
  return { fake, supervisor, server, gaps }
})

const failureOf = (call: Effect.Effect<unknown, Mcp.McpError>) => Effect.fork(Effect.flip(call))

it.scoped("waits 500 ms, doubling to 30 s, with jitter, and gives up after 10 retries", () =>
  Effect.gen(function* () {
    const { fake, server, gaps } = yield* supervised({ down: true })
    const states = yield* Effect.fork(
      Stream.runCollect(Stream.takeUntil(server.changes, ({ state }) => state._tag === "Failed"))
    )
    yield* TestClock.adjust("1 hour")
    const longest = [500, 1_000, 2_000, 4_000, 8_000, 16_000, 30_000, 30_000, 30_000, 30_000]
    expect(gaps()).toHaveLength(10)
    for (const [index, gap] of gaps().entries()) {
      expect(gap).toBeLessThanOrEqual(longest[index])
      expect(gap).toBeGreaterThanOrEqual(longest[index] * 0.8)
    }
    expect(new Set(gaps().slice(6)).size).toBeGreaterThan(1)
    expect([...(yield* states)].map(({ state }) => state)).toEqual([
      ...longest.map((_, index) => ({ _tag: "Reconnecting", attempt: index + 1, error: "It is down." })),
      { _tag: "Failed", error: "It is down.", needsLogin: false }
    ])

    yield* fake.update("srv", { down: false })
    expect((yield* Effect.flip(server.callTool("echo", {}))).message).toContain("not connected, so nothing was sent")
    expect(yield* server.reconnect).toMatchObject({ _tag: "Connected" })
    expect(server.catalog?.tools).toHaveLength(1)
  })
)

it.scoped("starts the budget afresh only after a stable 30 s", () =>
  Effect.gen(function* () {
    const { fake, server } = yield* supervised({})
    const crashAfter = Effect.fnUntraced(function* (uptime: number) {
      const { state } = server.status
      yield* TestClock.setTime((state._tag === "Connected" ? state.since : NaN) + uptime)
      yield* fake.crash("srv")
      yield* TestClock.adjust(0)
      const after = server.status.state
      yield* TestClock.adjust("5 seconds")
      return after._tag === "Reconnecting" && after.attempt
    })
    expect(yield* Effect.forEach([10_000, 10_000, 29_990, 30_010, 10_000], crashAfter)).toEqual([1, 2, 3, 1, 2])
  })
)

it.scoped("takes a Schedule of the user's, keeps the catalog meanwhile, and drops it on giving up", () =>
  Effect.gen(function* () {
    const { fake, server, gaps } = yield* supervised({}, { backoff: Schedule.fromDelays("7 seconds", "1 minute") })
    yield* fake.update("srv", { down: true })
    yield* TestClock.adjust("66 seconds")
    expect(server.catalog?.tools).toHaveLength(1)
    yield* TestClock.adjust("1 hour")
    expect(gaps()).toEqual([7_000, 60_000])
    expect([server.status.state._tag, server.catalog, fake.connected]).toEqual(["Failed", undefined, []])
  })
)

it.scoped("makes a call wait briefly for a reconnect", () =>
  Effect.gen(function* () {
    const { fake, server } = yield* supervised({})
    yield* fake.crash("srv")
    yield* TestClock.adjust(0)
    const lucky = yield* Effect.fork(server.callTool("echo", {}))
    yield* TestClock.adjust(500)
    expect(yield* lucky).toEqual({ content: [{ type: "text", text: "echo" }] })

    yield* fake.update("srv", { down: true })
    yield* TestClock.adjust(0)
    const unlucky = yield* failureOf(server.callTool("echo", {}))
    yield* TestClock.adjust("5 seconds")
    expect(yield* unlucky).toMatchObject({
      reason: "unavailable",
      message: expect.stringContaining("It is reconnecting")
    })
    expect(fake.calls).toHaveLength(1)
  })
)

it.scoped("replaces a server that hangs, but not one that is busy with a call", () =>
  Effect.gen(function* () {
    const build = (_: unknown, { progress }: FakeMcpConnector.FakeCall) =>
      Effect.as(Effect.repeatN(Effect.delay(progress, "50 seconds"), 5), "built")
    const { fake, server } = yield* supervised({ tools: { build } })
    const call = yield* Effect.fork(server.callTool("build", {}))
    yield* TestClock.adjust(1)
    yield* fake.update("srv", { hangs: true })
    yield* TestClock.adjust("5 minutes")
    expect(yield* call).toMatchObject({ content: [{ text: "built" }] })
    expect(fake.attempts).toHaveLength(1)
    yield* TestClock.adjust("30 seconds")
    expect(server.status.state).toMatchObject({ _tag: "Reconnecting", error: "It did not answer a ping in 30s." })
  })
)

it.scoped("ends a call that reports progress for ever, even for a caller that cannot be interrupted", () =>
  Effect.gen(function* () {
    const { server } = yield* supervised(
      { tools: { spin: (_, { progress }) => Effect.forever(Effect.delay(progress, "50 seconds")) } },
      { maxCallTime: "3 minutes" }
    )
    const call = yield* failureOf(Effect.uninterruptible(server.callTool("spin", {})))
    yield* TestClock.adjust("3 minutes")
    expect((yield* call).message).toContain("It did not finish in 3m (maxToolCallMs).")
  })
)

it.scoped("puts a question only when its session is clear, and stops the clock for the person", () =>
  Effect.gen(function* () {
    const { server } = yield* supervised({
      tools: {
        ask: (_, { elicit }) => Effect.map(elicit({ message: "Sure?", requestedSchema: {} }), ({ action }) => action),
        wait: () => Effect.never
      }
    })
    const person = (sessionId: string) => ({
      sessionId,
      elicit: () => Effect.delay(Effect.succeed({ action: "accept" } as const), "10 minutes")
    })
    const ask = Effect.map(server.callTool("ask", {}, person("a")), ({ content }) => content[0].text)

    const other = yield* Effect.fork(server.callTool("wait", {}, person("b")))
    yield* TestClock.adjust(1)
    expect(yield* ask).toBe("decline")
    yield* Fiber.interrupt(other)
    expect(yield* ask).toBe("decline")

    yield* TestClock.adjust("1 minute")
    const alone = yield* Effect.fork(ask)
    yield* TestClock.adjust("10 minutes")
    expect(yield* alone).toBe("accept")
  })
)

it.scoped("lists and streams every server of the host, and stops retrying one that is unloaded", () =>
  Effect.gen(function* () {
    const { fake, supervisor } = yield* supervised({})
    const seen: Array<string> = []
    yield* Effect.fork(
      Stream.runForEach(supervisor.changes, (all) =>
        Effect.sync(() => seen.push(all.map(({ name, state }) => `${name} ${state._tag}`).join()))
      )
    )
    const other = yield* Effect.scoped(
      Effect.zipLeft(supervisor.supervise({ name: "other", endpoint }), TestClock.adjust(1))
    )
    yield* TestClock.adjust("10 minutes")
    expect(seen.slice(-2)).toEqual(["srv Connected,other Reconnecting", "srv Connected"])
    expect(fake.attempts.map(({ server }) => server)).toEqual(["srv", "other"])
    expect([...(yield* Stream.runCollect(other.changes))]).toMatchObject([{ state: { _tag: "Closed" } }])
    expect(yield* supervisor.servers).toHaveLength(1)
  })
)
