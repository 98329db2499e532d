import * as http from "node:http"
import * as Effect from "effect/Effect"
import { afterEach, describe, expect, it, vi } from "vitest"
import { Host, Models } from "../../../src/index.js"
import { chatServer } from "../../support/chatServer.js"
import { listen, status } from "../../support/modelServer.js"
import { converse, failureOf, Model, protocols, start } from "./harness.js"

afterEach(() => vi.unstubAllEnvs())

it.each([
  ["gpt-5", undefined, "Write PROVIDER/NAME"],
  ["antropic/claude", undefined, 'Did you mean "anthropic"'],
  ["openai-compatible/m", undefined, "needs a base URL"],
  ["ollama/m", "localhost:11434", "whole http or https address"]
])("refuses the name %s with the base URL %s", (name, baseUrl, message) => {
  expect(Effect.runSync(Effect.flip(Model.fromName(name, { baseUrl }))).message).toContain(message)
})

it.each(["/v1/", "/v1/chat/completions"])("takes a base URL that ends in %s, and a name with slashes", async (path) => {
  const { origin, requests } = await chatServer()
  await converse(Effect.runSync(Model.fromName("openai-compatible/Qwen/Qwen3", { baseUrl: origin + path })), "Go.")
  expect(requests[0].model).toBe("Qwen/Qwen3")
})

it("takes BRIDLE_API_KEY, else the provider's own variable, and never another provider's", async () => {
  const { baseUrl, headers } = await chatServer()
  const deepseek = Model.deepseek("deepseek-flash", { baseUrl })
  vi.stubEnv("OPENAI_API_KEY", "theirs")
  await expect(converse(deepseek)).rejects.toThrow("Set DEEPSEEK_API_KEY or BRIDLE_API_KEY")
  vi.stubEnv("DEEPSEEK_API_KEY", "own\r\n")
  await converse(Model.openaiCompatible("m", { baseUrl }), "Go.")
  await converse(deepseek, "Go.")
  vi.stubEnv("BRIDLE_API_KEY", "first")
  await converse(deepseek, "Go.")
  expect(headers.map(({ authorization }) => authorization)).toEqual([undefined, "Bearer own", "Bearer first"])
  vi.stubEnv("BRIDLE_API_KEY", "“pasted”")
  await expect(converse(deepseek)).rejects.toThrow("Copy it again")
})

describe.each(protocols)("$name behind a proxy", (protocol) => {
  /** Passes plain requests on to `origin`, and refuses every tunnel. */
  const proxyTo = async (origin: string) => {
    const seen: Array<string> = []
    const note = ({ method, url, headers }: http.IncomingMessage) =>
      seen.push(`${method} ${url} ${atob(headers["proxy-authorization"]?.slice(6) ?? "")}`)
    const server = http.createServer((request, response) => {
      note(request)
      const onward = http.request(origin + new URL(request.url ?? "").pathname, {
        method: "POST",
        headers: request.headers
      })
      request.pipe(onward).on("response", (answer) => answer.pipe(response.writeHead(200, answer.headers)))
    })
    server.on("connect", (request, socket) => {
      note(request)
      socket.end("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n")
    })
    return { url: (await listen(server)).replace("//", "//me:p%40ss@"), seen }
  }

  it("uses HTTP_PROXY, unless NO_PROXY names the host", async () => {
    const { model, origin } = await start(protocol, ["Through.", "Direct."])
    const { url, seen } = await proxyTo(origin)
    vi.stubEnv("HTTP_PROXY", url)
    expect((await converse(model, "Go.")).text).toBe("Through.")
    vi.stubEnv("NO_PROXY", "127.0.0.1")
    expect((await converse(model, "Go.")).text).toBe("Direct.")
    expect(seen).toEqual([expect.stringMatching(`^POST ${origin}/v1/.* me:p@ss$`)])
  })

  it("tunnels through HTTPS_PROXY, and points at the proxy when it refuses", async () => {
    const { origin } = await protocol.serve([])
    const { url, seen } = await proxyTo(origin)
    vi.stubEnv("https_proxy", url)
    const error = await failureOf(protocol.model({ baseUrl: `${origin.replace("http", "https")}/v1` }))
    expect(seen[0]).toBe(`CONNECT ${new URL(origin).host} me:p@ss`)
    expect(error.message).toMatch(/407.*proxy/)
  })
})

it("asks a local server for its window once, however many sessions want it at the same moment", async () => {
  let asked = 0
  const props = () => (asked++, status(200, { default_generation_settings: { n_ctx: 4096 } }))
  const { baseUrl } = await chatServer([], { routes: { "/props": props } })
  const model = Model.openaiCompatible("local", { baseUrl })
  const infos = await Effect.flatMap(Models, (models) => models.get(model.name)).pipe(
    Effect.flatMap(({ info }) => Effect.all(Array(20).fill(info), { concurrency: "unbounded" })),
    Effect.provide(Host.layer({ model })),
    Effect.runPromise
  )
  expect([asked, new Set(infos.map(({ contextWindow }) => contextWindow))]).toEqual([1, new Set([4096])])
})
