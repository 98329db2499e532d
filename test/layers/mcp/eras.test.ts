import { expect, it } from "@effect/vitest"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import * as TestClock from "effect/TestClock"
import { vi } from "vitest"
import * as Mcp from "../../../src/mcp.js"
import { FakeQuestions } from "../../../src/testing.js"
import { type Exchange, mcpHttpServer, textResult } from "../../support/mcp/httpServer.js"
import { sdkOverHttp, sdkOverStdio } from "../../support/mcp/sdkServers.js"
import { mcpSession, quickly, reaches, stdioServer } from "../../support/mcp/sessions.js"

const guest = () => FakeQuestions.make(({ id }) => (id === "email" ? "ada@example.com" : "Answer"))
const until = (check: () => unknown) => Effect.promise(() => vi.waitFor(check, { timeout: 30_000, interval: 10 }))

it.scopedLive.each([
  ["stdio", {}, "2025-11-25"],
  ["stdio", { legacy: "reject" }, "2026-07-28"],
  ["http", {}, "2026-07-28"],
  ["http", { legacy: "reject" }, "2026-07-28"]
] as const)("serves a plain tool and one that asks, from an SDK 2 server: %j", ([transport, options, revision]) =>
  Effect.gen(function* () {
    const config =
      transport === "stdio" ? sdkOverStdio(options) : { url: (yield* Effect.promise(() => sdkOverHttp(options))).url }
    const { call, server, notices } = yield* mcpSession([Mcp.server({ serverName: "srv", ...config })], {
      overrides: guest().layer
    })
    expect(server.status.revision).toBe(revision)
    expect(yield* call("mcp__srv__plain")).toBe("plain")
    expect(yield* call("mcp__srv__invite")).toBe("accept ada@example.com")
    expect(yield* server.request("ping", {})).toEqual({})
    const span = yield* Effect.makeSpan("caller")
    expect(yield* Effect.withParentSpan(call("mcp__srv__trace"), span)).toMatch(
      new RegExp(`^00-${span.traceId}-[0-9a-f]{16}-01$`)
    )
    expect(notices).toEqual([])
  })
)

it.scopedLive("hears of a changed list on a subscription, and makes up for what it missed while that was cut", () =>
  Effect.gen(function* () {
    const http = yield* Effect.promise(() => sdkOverHttp())
    const { server } = yield* mcpSession([Mcp.server({ serverName: "srv", url: http.url })])
    const hasTools = (count: number) =>
      Stream.runDrain(Stream.takeUntil(server.changes, ({ tools }) => tools === count))
    expect(http.methods).toEqual(["server/discover", "subscriptions/listen", "tools/list"])
    http.more.push("announced")
    http.handler.notify.toolsChanged()
    yield* hasTools(4)
    http.cutStreams()
    http.more.push("missed")
    yield* hasTools(5)
  })
)

it.scopedLive("sends a stdio server nothing before `initialize`, and starts it once in either era", () =>
  Effect.gen(function* () {
    const source = `let ready = false
      serve({ methods: {
        "notifications/initialized": () => void (ready = true),
        "server/discover": () => process.exit(1),
        "tools/list": () => ({ tools: ready ? [{ name: "ok" }] : [] })
      } })`
    const { toolNames, notices } = yield* mcpSession([Mcp.server(stdioServer(source))])
    expect([toolNames(), notices]).toEqual([["mcp__srv__ok"], []])
  })
)

it.scopedLive.each<[string, (exchange: Exchange) => unknown]>([
  ["a server error", ({ json }) => json(500, {})],
  ["401", ({ json }) => json(401, {})],
  ["403", ({ json }) => json(403, {})],
  ["202", ({ response }) => response.writeHead(202).end()],
  ["an empty result", ({ json, message }) => json(200, { jsonrpc: "2.0", id: message.id, result: {} })],
  [
    "an error on a stream",
    ({ stream, message }) => stream()({ id: message.id, error: { code: -32601, message: "No" } })
  ],
  ["a dropped socket", ({ request }) => request.socket.destroy()],
  ["silence", () => {}]
])("reaches an older HTTP server that meets the probe with %s", ([, refuse]) =>
  Effect.gen(function* () {
    const http = yield* Effect.promise(() =>
      mcpHttpServer((exchange) => exchange.message.method === "server/discover" && (refuse(exchange), true))
    )
    const { call, notices } = yield* mcpSession([
      Mcp.server({ serverName: "srv", url: http.url, startupTimeoutMs: 15_000 })
    ])
    expect([yield* call("mcp__srv__echo", { text: "hi" }), notices, http.count("initialize")]).toEqual(["hi", [], 1])
  })
)

type Answer = (result: object) => true

/** A modern server with the tool `echo`. `intercept` returns true for a request that it took over. */
const modernServer = (
  intercept: (exchange: Exchange, answer: Answer) => unknown = () => false,
  era = { modern: true }
) =>
  Effect.promise(() =>
    mcpHttpServer(async (exchange) => {
      if (!era.modern) return false
      const { id, method, params } = exchange.message
      const answer: Answer = (result) =>
        exchange.json(200, { jsonrpc: "2.0", id, result: { resultType: "complete", ...result } })
      if ((await intercept(exchange, answer)) === true) return true
      const capabilities = { tools: {}, resources: {} }
      if (method === "server/discover")
        return answer({ supportedVersions: ["2026-07-28"], capabilities, ttlMs: 0, cacheScope: "private" })
      if (method === "tools/list") return answer({ tools: [{ name: "echo" }] })
      if (method === "tools/call") return answer(textResult(`${params.arguments.text}`))
      const error = { code: -32022, message: "Unsupported", data: { supported: ["2026-07-28"] } }
      return exchange.json(400, { jsonrpc: "2.0", id, error })
    })
  )

const connectTo = (
  { url }: { url: string },
  options?: Parameters<typeof mcpSession>[1],
  policy?: Partial<Mcp.McpPolicy>
) => mcpSession([Mcp.server({ serverName: "srv", url, reconnect: quickly }, policy)], options)

const form = {
  method: "elicitation/create",
  params: { message: "Sure?", requestedSchema: { type: "object", properties: {} } }
}

it.scopedLive("never sends a modern call again that may have arrived, and refuses an answer over the limit", () =>
  Effect.gen(function* () {
    const http = yield* modernServer(({ message, stream, response, json }, answer) => {
      const text = message.params?.arguments?.text
      if (text === "broken") return json(500, {})
      if (text === "huge") return answer(textResult("x".repeat(20_000)))
      if (text !== "cut") return false
      stream()({ method: "notifications/progress", params: { progressToken: message.id, progress: 1 } }, "event-1")
      response.end()
      return true
    })
    const { call } = yield* connectTo(http, { limits: { mcpMessageBytes: 10_000 } })
    expect(yield* call("mcp__srv__echo", { text: "cut" })).toMatch(/ended before the answer.*outcome is unknown/s)
    expect(yield* call("mcp__srv__echo", { text: "broken" })).toMatch(/HTTP 500.*outcome is unknown/s)
    expect(yield* call("mcp__srv__echo", { text: "huge" })).toContain("limits.mcpMessageBytes")
    expect(yield* call("mcp__srv__echo", { text: "fine" })).toBe("fine")
    expect([http.count("tools/call"), http.count("GET")]).toEqual([4, 0])
  })
)

it.scopedLive("does not start a call again when the server is gone by the time its form is filled in", () =>
  Effect.gen(function* () {
    const http = yield* modernServer(({ message, json }, answer) => {
      if (message.method !== "tools/call") return false
      if (!message.params.inputResponses) return answer({ resultType: "input_required", inputRequests: { form } })
      return json(400, { jsonrpc: "2.0", id: message.id, error: { code: -32022, message: "Replaced" } })
    })
    const { call } = yield* connectTo(http, { overrides: FakeQuestions.make("Accept").layer })
    expect(yield* call("mcp__srv__echo")).toMatch(/could not be sent.*outcome is unknown/s)
    expect(http.count("tools/call")).toBe(2)
  })
)

it.scopedLive("stops a server that asks for ever, or for what Bridle does not have", () =>
  Effect.gen(function* () {
    const http = yield* modernServer(
      ({ message: { method, params } }, answer) =>
        method === "tools/call" && answer({ resultType: "input_required", inputRequests: { it: params.arguments.ask } })
    )
    const { call } = yield* connectTo(http, { overrides: FakeQuestions.make("Accept").layer })
    expect(yield* call("mcp__srv__echo", { ask: form })).toContain("after 10 rounds")
    expect(yield* call("mcp__srv__echo", { ask: { method: "roots/list" } })).toContain(
      '"roots/list", which Bridle does not support'
    )
  })
)

it.scopedLive("cancels a modern call by closing its stream", () =>
  Effect.gen(function* () {
    const [arrived, closed] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    const http = yield* modernServer(({ message, response }) => {
      if (message.method !== "tools/call") return false
      response.on("close", () => Deferred.unsafeDone(closed, Effect.void))
      Deferred.unsafeDone(arrived, Effect.void)
      return true
    })
    const { server } = yield* connectTo(http)
    const calling = yield* Effect.fork(server.callTool("echo", {}))
    yield* arrived
    yield* Fiber.interrupt(calling)
    yield* closed
    expect(http.count("notifications/cancelled")).toBe(0)
  })
)

it.scopedLive("checks health with no ping, and follows a server that is replaced by one of the other era", () =>
  Effect.gen(function* () {
    const era = { modern: true }
    const http = yield* modernServer(undefined, era)
    const { server, call } = yield* connectTo(http, {}, { healthCheckInterval: "300 millis" })
    yield* until(() => expect(http.count("server/discover")).toBeGreaterThan(1))
    expect(http.count("ping")).toBe(0)
    era.modern = false
    yield* until(() => expect(server.status.revision).toBe("2025-11-25"))
    era.modern = true
    yield* until(() => expect(server.status.revision).toBe("2026-07-28"))
    expect(yield* call("mcp__srv__echo", { text: "back" })).toBe("back")
    yield* Effect.promise(http.stop)
    yield* reaches(server, "Reconnecting")
  })
)

it.scoped("keeps lists and resources for as long as the server says", () =>
  Effect.gen(function* () {
    const tools = [{ name: "echo" }]
    const http = yield* modernServer(({ message: { method, params } }, answer) => {
      if (method === "tools/list") return answer({ tools, ttlMs: 10_000 })
      return method === "resources/read" && answer({ contents: [], ttlMs: params.uri === "kept" ? 10_000 : 0 })
    })
    const { session, server, toolNames } = yield* connectTo(http)
    const readsAfter = (uri: string) =>
      Effect.map(server.request("resources/read", { uri }), () => http.count("resources/read"))
    expect(yield* Effect.forEach(["kept", "kept", "fleeting", "fleeting"], readsAfter)).toEqual([1, 1, 2, 3])
    tools.push({ name: "later" })
    yield* session.prompt("Again.")
    expect(toolNames()).toEqual(["mcp__srv__echo"])

    yield* TestClock.adjust("10 seconds")
    expect(http.count("tools/list")).toBe(1)
    yield* session.prompt("Again.")
    expect(toolNames()).toEqual(["mcp__srv__echo", "mcp__srv__later"])
    expect(yield* Effect.forEach(["kept", "kept"], readsAfter)).toEqual([4, 4])
    yield* server.callTool("echo", {})
    expect(yield* readsAfter("kept")).toBe(5)
  })
)
