import { once } from "node:events"
import * as http from "node:http"
import type { AddressInfo } from "node:net"
import { gzipSync } from "node:zlib"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import { onTestFinished, vi } from "vitest"
import {
  type Host,
  type Plugin,
  type Preset,
  Tool,
  WebConnector,
  type WebRequest,
  WebSearch,
  WebTools
} from "../../../../src/index.js"
import { live } from "../../../../src/layers/plugins/web/connector.js"
import { FakeApproval, ScriptedModel } from "../../../../src/testing.js"
import { agentWorld } from "../../../support/agent.js"

/** Only ever compared. No socket is opened to it. */
const publicAddress = "93.184.215.14"

interface Options {
  config?: Plugin.ConfigOf<typeof WebTools.plugin>
  resolve?: (host: string) => Array<string>
  host?: Host.Options<never, Preset.Part>
  model?: ScriptedModel.ScriptedModel
  overrides?: Array<Plugin.AnyLayer>
}

/** Whatever a request names, this connector dials the test's own server, and asks no name server. */
const webWorld = (
  handler: http.RequestListener,
  { config = {}, resolve = () => [publicAddress], ...more }: Options = {}
) =>
  Effect.gen(function* () {
    const server = http.createServer(handler)
    yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
    onTestFinished(() => server.close().closeAllConnections())
    const { port } = server.address() as AddressInfo
    const sent: Array<WebRequest> = []
    const connector = Layer.succeed(WebConnector, {
      resolve: (host) => Effect.sync(() => resolve(host)),
      send: (request) => {
        sent.push(request)
        const url = new URL(`http://${request.url.hostname}:${port}${request.url.pathname}${request.url.search}`)
        return live.send({ ...request, url, addresses: ["127.0.0.1"], proxy: undefined })
      }
    })
    const world = yield* agentWorld([WebTools.plugin.with(config)], {
      model: more.model,
      settings: () =>
        ({
          rules: { allow: ["web_*"] },
          ...more.host,
          overrides: [connector, ...(more.overrides ?? [])]
        }) as Host.Options
    })
    return { ...world, sent, server, fetch: (url: string, part?: number) => world.call("web_fetch", { url, part }) }
  })

const serving =
  (type: string, body: string | Buffer, headers = {}): http.RequestListener =>
  (_, response) =>
    void response.writeHead(200, { "content-type": type, ...headers }).end(body)

const hello = serving("text/plain", "hello")

const pdf = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 40>> stream
BT /F 12 Tf 10 50 Td (Words on paper) Tj ET
endstream endobj
trailer <</Root 1 0 R>>`

describe("web_fetch gives", () => {
  it.scoped.each([
    [
      "a page",
      serving(
        "text/html",
        '<html><head><title>Guide</title><script>spy()</script></head><body><main><p>Read <a href="/more">this</a> first.</p></main></body></html>'
      ),
      "# Guide\n\nRead [this](https://docs.example/more) first."
    ],
    [
      "a fragment in its own character set",
      serving("text/html", Buffer.from('<meta charset="latin1"><p>Grüße</p>', "latin1")),
      "Grüße"
    ],
    ["a PDF", serving("application/octet-stream", pdf), "## Page 1\n\nWords on paper"],
    ["JSON", serving("application/json", '{"a":1}'), '{"a":1}']
  ] as const)("%s", ([, handler, text]) =>
    Effect.gen(function* () {
      const world = yield* webWorld(handler)
      expect(yield* world.fetch("https://docs.example/a#top")).toBe(`https://docs.example/a\n\n${text}`)
      expect(world.sent.map(({ addresses }) => addresses)).toEqual([[publicAddress]])
    })
  )

  it.scoped("a long text in parts that lose nothing, from one request", () =>
    Effect.gen(function* () {
      const text = "世😀".repeat(12_000)
      const world = yield* webWorld(serving("text/plain", text))
      const count = Number(/part 1 of (\d+)/.exec(yield* world.fetch("http://a.example/"))?.[1])
      const parts = yield* Effect.forEach(Array(count).keys(), (index) => world.fetch("http://a.example/", index + 1))
      expect(parts.map((part) => part.split("\n\n")[1]).join("")).toBe(text)
      expect([count > 1, world.sent.length]).toEqual([true, 2])
      expect(yield* world.fetch("http://a.example/", 99)).toContain(`The last is ${count}`)
    })
  )

  it.scoped.each([
    [serving("image/png", "x"), "It is image/png"],
    [serving("application/pdf", "broken"), "could not be turned into text"],
    [serving("text/plain", gzipSync("a".repeat(200_000)), { "content-encoding": "gzip" }), "more than 100000 bytes"],
    [((_, response) => response.writeHead(404).end("Gone away")) as http.RequestListener, "answered 404. Gone away"],
    [
      ((_, response) => response.writeHead(302, { location: "/again" }).end()) as http.RequestListener,
      "more than 5 times"
    ],
    [
      ((_, response) => response.writeHead(302, { location: "file:///etc/hosts" }).end()) as http.RequestListener,
      "must start with http"
    ]
  ] as const)("the cause of failure %#", ([handler, cause]) =>
    Effect.gen(function* () {
      const world = yield* webWorld(handler, { config: { maxResponseBytes: 100_000 } })
      expect(yield* world.fetch("http://a.example/")).toMatch(new RegExp(`^Error: .*${cause}`))
    })
  )

  it.scoped("up at its deadline, and hangs up", () =>
    Effect.gen(function* () {
      const world = yield* webWorld((_, response) => void response.write("more to come"))
      const requested = once(world.server, "request")
      const call = yield* Effect.fork(world.fetch("http://a.example/"))
      const [, response] = yield* Effect.promise(() => requested)
      const closed = once(response, "close")
      yield* TestClock.adjust("30 seconds")
      expect(yield* Fiber.join(call)).toContain("in 30000 ms")
      yield* Effect.promise(() => closed)
    })
  )
})

describe("web_fetch refuses", () => {
  it.scoped("a private address however it is written or reached, before any request", () =>
    Effect.gen(function* () {
      const world = yield* webWorld(hello, {
        resolve: () => [publicAddress, "10.0.0.7"],
        host: { sandbox: "danger-full-access" }
      })
      const hosts = [
        "127.0.0.1",
        "2130706433",
        "0x7f.1",
        "0.0.0.0",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "[::7f00:1]",
        "169.254.1.1",
        "192.168.0.1",
        "100.64.0.1",
        "[fd00::1]",
        "[fe80::1]",
        "[64:ff9b::a00:1]",
        "mixed.example"
      ]
      for (const host of hosts) expect(yield* world.fetch(`http://${host}/`), host).toContain("is not a public address")
      expect(world.sent).toEqual([])
    })
  )

  it.scoped.each([
    ["WebFetch(domain:10.0.0.7)", true],
    ["WebFetch(domain:10.0.0.*)", false],
    ["WebFetch(domain:10.0.0.8)", false],
    ["WebFetch(domain:wiki.example)", false]
  ] as const)("it unless a rule names the very address: %s", ([rule, opens]) =>
    Effect.gen(function* () {
      const world = yield* webWorld(hello, {
        resolve: () => ["10.0.0.7"],
        host: { rules: { allow: ["web_fetch", rule] } }
      })
      expect(yield* world.fetch("http://wiki.example/")).toContain(opens ? "hello" : "web_fetch(domain:10.0.0.7)")
    })
  )

  it.scoped("a redirect to another host, or to a name that has become private", () =>
    Effect.gen(function* () {
      const answers = [publicAddress, publicAddress, publicAddress, publicAddress, "127.0.0.1"]
      const world = yield* webWorld(
        (request, response) => {
          const location = new URL(request.url ?? "", "http://a.example").searchParams.get("to")
          return location ? void response.writeHead(302, { location }).end() : hello(request, response)
        },
        { resolve: () => answers.splice(0, 1) }
      )
      expect(yield* world.fetch("http://a.example/?to=/b")).toBe("http://a.example/b\n\nhello")
      expect(yield* world.fetch("http://a.example/?to=//b.example/")).toContain("call web_fetch with http://b.example/")
      expect(yield* world.fetch("http://a.example/?to=/b")).toContain("is not a public address")
      expect(world.sent).toHaveLength(4)
    })
  )

  it.scoped("what a deny rule names, and everything with the network off", () =>
    Effect.gen(function* () {
      const world = yield* webWorld(hello, {
        host: { rules: { allow: ["WebFetch"], deny: ["WebFetch(domain:*.Bad.example)"] } }
      })
      expect(yield* world.fetch("http://WWW.bad.example.:81/")).toContain("denies this call")
      expect(yield* world.fetch("http://good.example/")).toContain("hello")
      yield* world.session.setPermissions({ network: "off" })
      expect(yield* world.fetch("http://good.example/")).toContain("network is off")
    })
  )
})

it.scoped("asks once for each host", () =>
  Effect.gen(function* () {
    const urls = ["http://a.example/1", "https://a.example/2", "http://sub.a.example/"]
    const model = ScriptedModel.make([...urls.map((url) => ({ tool: "web_fetch", input: { url } })), "done"])
    const person = FakeApproval.make({ outcome: "allowed-once", grant: true })
    const world = yield* webWorld(hello, { model, host: { rules: {} }, overrides: [person.layer] })
    yield* world.session.prompt("Go.")
    expect(person.requests.map(({ grant }) => grant)).toEqual([
      ["web_fetch(domain:a.example)"],
      ["web_fetch(domain:sub.a.example)"]
    ])
    expect(world.sent).toHaveLength(3)
  })
)

it.scoped("chooses the environment's proxy for a public address alone", () =>
  Effect.gen(function* () {
    vi.stubEnv("HTTP_PROXY", "http://127.0.0.1:9")
    onTestFinished(() => void vi.unstubAllEnvs())
    const world = yield* webWorld(hello, { host: { rules: { allow: ["web_fetch", "web_fetch(domain:localhost)"] } } })
    yield* Effect.forEach(["http://a.example/", "http://127.0.0.1/"], (url) => world.fetch(url))
    expect(world.sent.map(({ proxy }) => proxy)).toEqual(["http://127.0.0.1:9", undefined])
  })
)

it.scoped("the live connector goes through a proxy that it is given", () =>
  Effect.gen(function* () {
    const { server } = yield* webWorld(hello)
    const tunnels: Array<string | undefined> = []
    server.on("connect", (request, socket) => {
      tunnels.push(request.url)
      socket.write("HTTP/1.1 200 OK\r\n\r\n")
      server.emit("connection", socket)
    })
    const proxy = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
    const url = new URL(proxy.replace("127.0.0.1", "localhost"))
    const { body } = yield* live.send({ url, addresses: [], proxy, headers: {}, maxBytes: 100 })
    expect([String(body), tunnels]).toEqual(["hello", [url.host]])
  })
)

it.scoped("gives way to a tool of the user's own, and offers no search without a provider", () =>
  Effect.gen(function* () {
    const own = Tool.make("web_fetch", {
      description: "Mine.",
      parameters: Schema.Struct({}),
      execute: () => Effect.void
    })
    const world = yield* webWorld(hello, { host: { plugins: [own] } })
    expect(world.session.tools.map(({ description }) => description)).toEqual(["Mine."])
  })
)

describe("web_search", () => {
  const hit = { url: "https://a.example/", title: "Title\nhere" }
  const found = "# a & b\n- Title here\n  https://a.example/\n  Excerpt"
  const apiKey = "key-1234"

  it.scoped.each([
    [
      WebTools.searxng.with({ baseURL: "http://search.example/x" }),
      { results: [{ ...hit, content: "Excerpt" }] },
      "http://search.example/x/search?q=a+%26+b&format=json",
      {}
    ],
    [
      WebTools.brave.with({ apiKey, baseURL: "http://brave.example" }),
      { type: "search", web: { results: [{ ...hit, description: "Excerpt" }] } },
      "http://brave.example/res/v1/web/search?q=a+%26+b&count=8&text_decorations=false",
      { "x-subscription-token": apiKey }
    ],
    [
      WebTools.exa.with({ apiKey, baseURL: "http://exa.example" }),
      { results: [{ ...hit, text: "Excerpt" }] },
      "http://exa.example/search",
      { "x-api-key": apiKey }
    ]
  ] as const)("speaks provider %#'s protocol", ([provider, body, url, headers]) =>
    Effect.gen(function* () {
      const world = yield* webWorld(serving("application/json", JSON.stringify(body)), {
        host: { plugins: [provider] }
      })
      expect(yield* world.call("web_search", { queries: ["a & b"] })).toBe(found)
      expect([world.sent[0].url.href, world.sent[0].headers]).toEqual([url, expect.objectContaining(headers)])
    })
  )

  it.scoped("reports a refusal without the key", () =>
    Effect.gen(function* () {
      const plugins = [WebTools.exa.with({ apiKey, baseURL: "http://exa.example" })]
      const world = yield* webWorld((_, response) => void response.writeHead(401).end(`Bad ${apiKey}`), {
        host: { plugins }
      })
      expect(yield* world.call("web_search", { queries: ["a"] })).toContain("exa.example answered 401. Bad [key]")
    })
  )

  it.scoped("takes a service of the user's own, and obeys the network switch", () =>
    Effect.gen(function* () {
      const own = Layer.succeed(WebSearch, {
        host: "own",
        search: () => Effect.succeed([{ ...hit, snippet: "Excerpt" }])
      })
      const world = yield* webWorld(hello, { overrides: [own] })
      expect(yield* world.call("web_search", { queries: ["a & b"] })).toBe(found)
      yield* world.session.setPermissions({ network: "off" })
      expect(yield* world.call("web_search", { queries: ["a"] })).toContain("network is off")
    })
  )
})
