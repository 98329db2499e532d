import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import * as TestClock from "effect/TestClock"
import { vi } from "vitest"
import * as Mcp from "../../../src/mcp.js"
import { type Exchange, mcpHttpServer, textResult } from "../../support/mcp/httpServer.js"
import { mcpSession, reaches } from "../../support/mcp/sessions.js"

const eventually = (check: () => unknown) => Effect.promise(() => vi.waitFor(check, { timeout: 60_000 }))

const patient = { backoff: Schedule.spaced(20), reconnectWait: "1 minute" } as const

const connected = Effect.fnUntraced(function* (intercept?: (exchange: Exchange) => unknown, policy = {}, options = {}) {
  const http = yield* Effect.promise(() => mcpHttpServer(intercept))
  const config = { serverName: "srv", url: http.url, headers: { "X-Key": Redacted.make("hunter2-hunter2") } }
  const opened = yield* mcpSession([Mcp.server(config, { ...patient, ...policy })], options)
  return { ...opened, http, echo: (text: string) => opened.call("mcp__srv__echo", { text }) }
})

const saying = ({ message }: Exchange) => message.params?.arguments?.text

it.scopedLive.each([404, 400])("shakes hands once for all calls that an expired session refused with %i", (status) =>
  Effect.gen(function* () {
    const { http, echo } = yield* connected()
    http.state.unknownSession = status
    http.state.known.clear()
    expect(yield* Effect.forEach(["a", "b", "c"], echo, { concurrency: 3 })).toEqual(["a", "b", "c"])
    expect([http.count("initialize"), http.count("tools/list")]).toEqual([2, 2])
  })
)

it.scopedLive("does not repeat a call that is itself bad, or that met a server error", () =>
  Effect.gen(function* () {
    const { http, echo } = yield* connected((exchange) => {
      const status = Number(saying(exchange))
      return status > 0 && exchange.json(status, { error: { message: `No, ${exchange.request.headers["x-key"]}` } })
    })
    expect(yield* echo("400")).toBe("Error: MCP server srv: It answered with HTTP 400. No, [X-Key]")
    expect(yield* echo("502")).toContain("The outcome is unknown")
    expect(yield* echo("fine")).toBe("fine")
    expect([http.count("initialize"), http.count("tools/call")]).toEqual([1, 3])
  })
)

it.scopedLive("fails at once when a reply is cut, and resumes only from an event id", () =>
  Effect.gen(function* () {
    let pending: unknown
    const { http, echo } = yield* connected(
      (exchange) => {
        const { request, response, message, stream } = exchange
        if (request.headers["last-event-id"] === "resumable") {
          stream()({ id: pending, result: textResult("resumed") })
          return response.end() && true
        }
        const mode = saying(exchange)
        if (!["cut", "resumable", "forgotten"].includes(mode)) return false
        pending = message.id
        stream()
        response.write(mode === "cut" ? ": working\n\n" : `id: ${mode}\nretry: 10\ndata:\n\n`, () =>
          response.socket?.end()
        )
        return true
      },
      { callTimeout: "1 hour" }
    )
    expect(yield* echo("cut")).toMatch(/Its reply ended before the answer came.\nThe outcome is unknown/)
    expect(yield* echo("resumable")).toBe("resumed")
    expect(yield* echo("forgotten")).toContain("The outcome is unknown")
    expect([http.count("initialize"), http.count("tools/call")]).toEqual([1, 3])
  })
)

it.scoped("notices a dead server with no call made, and a call waits for its return", () =>
  Effect.gen(function* () {
    const { http, server, echo, toolNames } = yield* connected()
    yield* Effect.promise(http.stop)
    yield* TestClock.adjust("30 seconds")
    yield* reaches(server, "Reconnecting")
    expect(toolNames()).toEqual(["mcp__srv__echo"])
    const call = yield* Effect.fork(echo("back"))
    yield* Effect.promise(http.restart)
    yield* TestClock.adjust("1 second")
    expect(yield* call).toBe("back")
  })
)

it.scopedLive("refuses a message over the limit, as JSON or as an event, and stays connected", () =>
  Effect.gen(function* () {
    const big = { result: textResult("x".repeat(200_000)) }
    const { http, echo } = yield* connected(
      (exchange) => {
        const { id } = exchange.message
        if (saying(exchange) === "json") return exchange.json(200, { jsonrpc: "2.0", id, ...big })
        return saying(exchange) === "event" && (exchange.stream()({ id, ...big }), true)
      },
      {},
      { limits: { mcpMessageBytes: 100_000 } }
    )
    expect(yield* echo("json")).toContain("over the limit of 100000 bytes (limits.mcpMessageBytes)")
    expect(yield* echo("event")).toContain("over the limit of 100000 bytes (limits.mcpMessageBytes)")
    expect(yield* echo("small")).toBe("small")
    expect(http.count("initialize")).toBe(1)
  })
)

it.live("hears the standing stream, closes a cancelled call's socket, and ends its session", () =>
  Effect.gen(function* () {
    const state: { announce?: (message: object) => void; hung?: "open" | "closed" } = {}
    const http = yield* Effect.gen(function* () {
      const { http, echo } = yield* connected((exchange) => {
        if (exchange.request.method === "GET") return Boolean((state.announce = exchange.stream()))
        if (saying(exchange) !== "hang") return false
        state.hung = "open"
        return Boolean(exchange.response.on("close", () => (state.hung = "closed")))
      })
      yield* eventually(() => expect(state.announce).toBeDefined())
      state.announce?.({ method: "notifications/tools/list_changed" })
      yield* eventually(() => expect(http.count("tools/list")).toBe(2))

      const call = yield* Effect.fork(echo("hang"))
      yield* eventually(() => expect(state.hung).toBe("open"))
      yield* Fiber.interrupt(call)
      yield* eventually(() => expect([state.hung, http.count("notifications/cancelled")]).toEqual(["closed", 1]))
      return http
    }).pipe(Effect.scoped)
    expect(http.seen.at(-1)).toMatchObject({
      method: "DELETE",
      headers: { "mcp-session-id": "session-1", "x-key": "hunter2-hunter2" }
    })
  })
)

it.scopedLive("follows a redirect within the origin, and sends nothing to another", () =>
  Effect.gen(function* () {
    const other = yield* Effect.promise(() => mcpHttpServer())
    const { echo } = yield* connected((exchange) => {
      if (exchange.request.url === "/mcp") return exchange.json(307, {}, { location: "/mcp/" })
      return saying(exchange) === "away" && exchange.json(307, {}, { location: other.url })
    })
    expect(yield* echo("here")).toBe("here")
    expect(yield* echo("away")).toContain("not followed")
    expect(other.seen).toEqual([])
  })
)
