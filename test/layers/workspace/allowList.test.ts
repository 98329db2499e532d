// Nothing here can leave this machine, whichever guard fails: the connector dials only 127.0.0.1 and asks no name
// server, and a command is given a name only together with the proxy, or with a loopback address for it.
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { vi } from "vitest"
import { Commands, Sessions, Subagent, WebConnector, WebSearch, WebTools } from "../../../src/index.js"
import * as PersistentBash from "../../../src/layers/plugins/bash/PersistentBash.js"
import { live } from "../../../src/layers/plugins/web/connector.js"
import { isListed, parseEndpoint, tidyList } from "../../../src/layers/shared/network/allowList.js"
import { seatbeltOptions } from "../../../src/layers/workspace/seatbelt.js"
import { FakeShell } from "../../../src/testing.js"
import { canLimitNetwork, site } from "../../support/allowList.js"
import { put } from "../../support/files.js"
import { eventsOf } from "../../support/sessions.js"
import { standardTools, until } from "../../support/tools.js"
import { makeWorld } from "./world.js"

/** Only ever compared. */
const publicAddress = "93.184.215.14"
const addresses = {
  "inner.test": ["10.0.0.5"],
  "mixed.test": [publicAddress, "127.0.0.1"],
  "mapped.test": ["::ffff:10.0.0.5"]
}

const viaProxy = 'curl -sS -m 60 -x "${http_proxy:?}" --noproxy ""'

const setUp = (handler?: Parameters<typeof site>[0]) =>
  Effect.gen(function* () {
    const world = makeWorld("/var/tmp", { "home/.npmrc": "audit=false\nupdate-notifier=false\n" })
    for (const name of Object.keys(process.env).filter((name) => /proxy/i.test(name))) vi.stubEnv(name, undefined)
    const web = yield* Effect.promise(() => site(handler))
    const [looked, dialled]: Array<Array<string>> = [[], []]
    const connector = Layer.succeed(WebConnector, {
      resolve: (host) => Effect.sync(() => (looked.push(host), addresses[host] ?? [publicAddress])),
      reroute: (address, port) => (dialled.push(`${address}:${port}`), { address: "127.0.0.1", port: web.port }),
      send: (request) => {
        const url = new URL(`http://${request.url.hostname}:${web.port}${request.url.pathname}`)
        return live.send({ ...request, url, addresses: ["127.0.0.1"], proxy: undefined })
      }
    })
    const open = (
      allowDomains: Array<string> | undefined,
      { overrides = Layer.empty, ...more }: Record<string, unknown> = {}
    ) =>
      Effect.map(
        world.open({
          allowDomains,
          approval: "never",
          tools: [...standardTools, WebTools.plugin],
          overrides: Layer.merge(connector, overrides),
          ...more
        }),
        (tools) => ({
          ...tools,
          curl: (args: string) => Effect.map(tools.bash(`${viaProxy} ${args}`), ({ text }) => text),
          fetch: (url: string) => Effect.map(tools.call("web_fetch", { url }), ({ text }) => text)
        })
      )
    return { ...world, ...web, open, looked, dialled }
  })

describe.skipIf(!canLimitNetwork)("commands under an allow-list", () => {
  it.scopedLive.each(["read-only", "workspace-write", "danger-full-access"])(
    "reach a listed host, and no other (%s)",
    (sandbox) =>
      Effect.gen(function* () {
        const { open, port, seen, looked, dialled } = yield* setUp()
        const { bash, curl } = yield* open(["docs.test", "*.cdn.test:8080"], { sandbox })
        expect((yield* bash("curl -sS --resolve docs.test:80:127.0.0.1 http://docs.test/a")).text).toBe(
          "docs.test answers"
        )
        expect(yield* curl("--proxytunnel http://a.b.CDN.test.:8080/b -d ' this'")).toContain("answers this")
        expect(yield* curl("http://docs.test/c -H 'Host: other.test'")).toBe("docs.test answers")

        const refused = yield* curl(
          "http://other.test/ http://cdn.test:8080/ http://a.cdn.test/ https://docs.test.other.test/"
        )
        for (const host of ["other.test:80", "cdn.test:8080", "a.cdn.test:80", "docs.test.other.test:443"]) {
          expect(refused).toContain(`[sandbox: ${host} is not on this session's allow-list.`)
        }
        expect(yield* curl(`http://127.0.0.1:${port}/`)).toContain(`127.0.0.1:${port} is not on`)
        expect((yield* bash(`curl -sS http://127.0.0.1:${port}/`)).text).toContain("localhost is this session's own")
        expect(seen).toEqual(["GET /a", "POST /b", "GET /c"])
        expect(looked).toEqual(["docs.test", "a.b.cdn.test", "docs.test"])
        expect(dialled).toEqual([80, 8080, 80].map((to) => `${publicAddress}:${to}`))
      })
  )

  it.scopedLive("reach a private address only if that address is listed", () =>
    Effect.gen(function* () {
      const { open, dialled, port } = yield* setUp()
      const names = yield* open(["*.test", "10.0.0.5:81"])
      const refused = yield* names.curl("http://inner.test/ http://mixed.test/ http://mapped.test/")
      expect(refused).toContain("[sandbox: inner.test is at 10.0.0.5, a private address")
      expect([refused.match(/\[sandbox: /g).length, dialled]).toEqual([3, []])
      expect(yield* names.curl("http://inner.test:81/")).toBe("inner.test:81 answers")

      // A port of the host's loopback needs no proxy, so it works for any protocol.
      const local = yield* open([`127.0.0.1:${port}`])
      const raw = `exec 3<>/dev/tcp/127.0.0.1/${port} && printf 'GET / HTTP/1.0\\r\\nHost: raw\\r\\n\\r\\n' >&3 && tail -1 <&3`
      expect((yield* local.bash(raw)).text).toBe("raw answers")
      yield* local.session.setPermissions({ allowDomains: [] })
      expect((yield* local.bash(raw)).text).toContain("is not on this session's allow-list")
      expect((yield* (yield* open(["127.0.0.1"])).bash(`curl -sS http://127.0.0.1:${port}/`)).text).toContain("answers")
    })
  )

  it.scopedLive("are told when a listed host is down, and not that it was refused", () =>
    Effect.gen(function* () {
      const { open, server } = yield* setUp()
      server.close()
      const text = yield* (yield* open(["docs.test"])).curl("https://docs.test/")
      expect(text).toMatch(/\[sandbox: docs.test:443 is allowed, but the proxy could not reach it: .*ECONNREFUSED.*\]$/)
    })
  )

  it.scopedLive("share a loopback with their session's jobs, and with no other session", () =>
    Effect.gen(function* () {
      const { open, port, exists, seen } = yield* setUp()
      const [ours, theirs] = [yield* open([]), yield* open([])]
      // The port that the host's server has, so that the answer tells the two apart.
      const serve = `require("http").createServer((_, r) => r.end("the job")).listen(${port}, () => require("fs").writeFileSync("up", ""))`
      yield* ours.bash(`node -e '${serve}'`, { run_in_background: true })
      yield* until(() => exists("workspace/up"))
      const get = `curl -sS http://localhost:${port}/`
      expect((yield* ours.bash(get)).text).toBe("the job")
      expect([(yield* theirs.bash(get)).isError, seen]).toEqual([true, []])
    })
  )

  it.scopedLive("wait while the person is asked about another host, and run once", () =>
    Effect.gen(function* () {
      const { open, text, looked } = yield* setUp()
      const asking = (answer: object) => open(["docs.test"], { approval: "ask", answer })
      const no = yield* asking({ outcome: "rejected" })
      expect(yield* no.curl("http://docs.test/ http://new.test/ http://new.test/")).toMatch(
        /^docs.test answers[^]*\[sandbox: new.test:80 is not/
      )
      expect(no.asked).toMatchObject([{ cause: "escalation", toolName: "bash", escalation: { host: "new.test:80" } }])
      expect(looked).toEqual(["docs.test"])
      yield* no.curl("'http://h[1-9].test/'")
      expect(no.asked).toHaveLength(1 + 5)

      const yes = yield* asking({ outcome: "allowed-once" })
      expect(yield* yes.curl("http://new.test/ http://new.test/; echo ran >> file")).toBe(
        "new.test answers\nnew.test answers"
      )
      expect([text("workspace/file"), yes.asked.length]).toEqual(["insideran\n", 1])
      expect(yield* yes.curl("http://new.test/ http://inner.test/")).toContain("a private address")
      expect([yes.asked.length, yes.session.permissions.allowDomains]).toEqual([3, ["docs.test"]])

      const { curl, asked, session, host } = yield* asking({ outcome: "allowed-once", grant: true })
      yield* curl("http://new.test/")
      expect([yield* curl("http://new.test/"), asked.length]).toEqual(["new.test answers", 1])
      yield* session.close()
      const { permissions } = yield* Effect.provide(Sessions.resume(session.id), host)
      expect(permissions).toMatchObject({
        network: "on",
        allowDomains: ["docs.test", "new.test:80"],
        sandbox: "workspace-write"
      })
    })
  )

  it.scopedLive("take their question with them when they end, or cannot wait", () =>
    Effect.gen(function* () {
      const { open, seen } = yield* setUp()
      const { bash, session, asked } = yield* open([], { approval: "ask", answer: () => Effect.never })
      expect((yield* bash(`${viaProxy} -m 1 http://new.test/`)).text).toContain("[sandbox: new.test:80 is not")
      const running = yield* Effect.fork(Effect.exit(bash(`${viaProxy} http://new.test/`)))
      yield* until(() => asked.length === 2)
      yield* session.cancel()
      yield* Fiber.join(running)
      expect([eventsOf(session, "approval/decided").length, session.requests.waiting]).toEqual([2, []])

      const deferring = yield* open([], { approval: "ask", answer: { outcome: "deferred" } })
      expect([yield* deferring.curl("http://new.test/"), seen]).toEqual([expect.stringContaining("is not on"), []])
    })
  )

  it.scopedLive("in a persistent shell follow the list without losing their state", () =>
    Effect.gen(function* () {
      const { open } = yield* setUp()
      const answer = { outcome: "allowed-once", grant: true }
      const { bash, curl, session } = yield* open([], { tools: [PersistentBash.plugin], approval: "ask", answer })
      yield* bash("kept=yes")
      expect(yield* curl("http://new.test/")).toBe("new.test answers")
      yield* session.setPermissions({ allowDomains: ["docs.test"], approval: "never" })
      expect(yield* curl("http://docs.test/ http://new.test/; echo $kept")).toMatch(
        /^docs.test answers\n.*new.test:80 is not.*\nyes/
      )
    })
  )

  it.scopedLive("install a package, whatever proxy the person's npm names", () =>
    Effect.gen(function* () {
      const { open, at, port, exists } = yield* setUp((_, response) =>
        fs.createReadStream(at("dep.tgz")).pipe(response)
      )
      put(at("."), {
        "package/package.json": { name: "dep", version: "1.0.0" },
        "workspace/package.json": {},
        "workspace/.npmrc": "proxy=http://127.0.0.1:9\nregistry=http://127.0.0.1:9\nfetch-retries=0"
      })
      execFileSync("tar", ["czf", "dep.tgz", "package"], { cwd: at(".") })
      const install = `npm install http://127.0.0.2:${port}/dep.tgz`
      expect((yield* (yield* open(["docs.test"])).bash(install)).text).toContain(`[sandbox: 127.0.0.2:${port} is not`)
      const { isError } = yield* (yield* open(["127.0.0.2"])).bash(install)
      expect([isError, exists("workspace/node_modules/dep")]).toEqual([false, true])
    })
  )

  it.scopedLive("go on through this machine's own proxy", () =>
    Effect.gen(function* () {
      const { open, server, seen, dialled } = yield* setUp()
      server.on("connect", ({ url, headers }, socket) => {
        seen.push(`CONNECT ${url} ${atob(headers["proxy-authorization"].slice(6))}`)
        socket.write("HTTP/1.1 200 OK\r\n\r\n")
        socket.once("data", () => socket.end("HTTP/1.0 200 OK\r\n\r\ntunnelled"))
      })
      for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, "http://me:p%40ss@127.0.0.3:3128")
      const { curl } = yield* open(["docs.test"])
      expect([yield* curl("http://docs.test/a"), yield* curl("--proxytunnel http://docs.test/")]).toEqual([
        "docs.test answers",
        "tunnelled"
      ])
      expect(seen).toEqual(["GET http://docs.test/a", "CONNECT docs.test:80 me:p@ss"])
      expect(dialled).toEqual(["127.0.0.3:3128", "127.0.0.3:3128"])
    })
  )

  it.scopedLive("have no network, and say so, where the list cannot be enforced", () =>
    Effect.gen(function* () {
      const { open, at, port, seen } = yield* setUp()
      put(at("bin"), { nsenter: "#!/bin/sh\necho 'joining is not permitted' >&2; exit 1" })
      fs.chmodSync(at("bin/nsenter"), 0o755)
      vi.stubEnv("PATH", `${at("bin")}:${process.env.PATH}`)
      const { bash, session } = yield* open([`127.0.0.1:${port}`])
      const said = "The allow-list cannot be enforced here, so commands have no network: joining is not permitted."
      expect((yield* bash("echo works")).text).toBe("works")
      expect([(yield* bash(`curl -sS http://127.0.0.1:${port}/`)).text, seen]).toEqual([
        expect.stringContaining(said),
        []
      ])
      expect(eventsOf(session, "session/notice").map(({ text }) => text)).toEqual([said])
    })
  )

  it.scopedLive("leave no namespace or socket behind", () =>
    Effect.gen(function* () {
      const { open, port, server } = yield* setUp()
      const held = () =>
        fs.readdirSync("/proc/self/fd").filter((fd) => {
          try {
            return /^(net|user|socket):/.test(fs.readlinkSync(`/proc/self/fd/${fd}`))
          } catch {
            return false
          }
        }).length
      const before = held()
      yield* Effect.scoped(
        Effect.gen(function* () {
          const { curl } = yield* open(["docs.test", `localhost:${port}`])
          yield* curl(
            "http://docs.test/ http://other.test/; " + `${viaProxy} --proxytunnel http://docs.test/ http://other.test/`
          )
          expect(held()).toBeGreaterThan(before)
        })
      )
      server.closeAllConnections()
      yield* until(() => held() <= before)
    })
  )

  it.scopedLive("in a subagent keep to their parent's list", () =>
    Effect.gen(function* () {
      const { open } = yield* setUp()
      const { call } = yield* open(["docs.test"], {
        tools: [...standardTools, Subagent.plugin.with({ provider: "spawn" })]
      })
      const prompt = JSON.stringify({
        tool: "bash",
        input: { command: `${viaProxy} http://docs.test/ http://other.test/` }
      })
      const { text } = yield* call("subagent", { description: "Fetch", prompt, run_in_background: false })
      expect(text).toMatch(/docs.test answers[^]*other.test:80 is not on/)
    })
  )
})

describe("the web tools under an allow-list", () => {
  it.scopedLive("fetch a listed host unasked, and no other, whatever an allow rule says", () =>
    Effect.gen(function* () {
      const { open, seen, looked } = yield* setUp(({ url }, response) =>
        url === "/away"
          ? response.writeHead(302, { location: "http://docs.test:81/" }).end()
          : response.writeHead(200, { "content-type": "text/plain" }).end("the page")
      )
      const { fetch } = yield* open(["docs.test:80", "inner.test"], {
        rules: { allow: ["web_fetch(domain:other.test)", "web_fetch(domain:10.0.0.5)"] }
      })
      expect(yield* fetch("http://docs.test/")).toContain("the page")
      expect(yield* fetch("http://other.test/")).toContain("other.test:80: It is not on this session's allow-list")
      expect(yield* fetch("http://docs.test/away")).toContain("docs.test:81 is not on this session's allow-list")
      expect(yield* fetch("http://inner.test/")).toContain("--allow-domain 10.0.0.5:80")
      expect([seen, looked.includes("other.test")]).toEqual([["GET /", "GET /away"], false])
      expect(yield* (yield* open(["inner.test", "10.0.0.5"])).fetch("http://inner.test/")).toContain("the page")
      expect(
        yield* (yield* open(["docs.test"], { rules: { deny: ["web_fetch"] } })).fetch("http://docs.test/")
      ).not.toContain("the page")
    })
  )

  it.scopedLive.each([false, true])(
    "ask once about another host, also across a restart (for the session: %s)",
    (grant) =>
      Effect.gen(function* () {
        const { open } = yield* setUp()
        const options = { approval: "ask", sandbox: "read-only" }
        const first = yield* open([], { ...options, answer: { outcome: "deferred" } })
        const { waiting } = yield* first.session.prompt(
          JSON.stringify({ tool: "web_fetch", input: { url: "http://new.test/" } })
        )
        yield* first.session.close()
        const { host, asked } = yield* open(undefined, options)
        const session = yield* Effect.provide(Sessions.resume(first.session.id), host)
        expect((yield* session.answer(waiting[0].id, { outcome: "allowed-once", grant })).text).toContain("answers")
        expect([asked, session.permissions]).toMatchObject([
          [],
          { sandbox: "read-only", allowDomains: grant ? ["new.test:80"] : [] }
        ])
      })
  )

  it.scopedLive("search only if the provider is listed", () =>
    Effect.gen(function* () {
      const { open } = yield* setUp()
      const overrides = Layer.succeed(WebSearch, { host: "search.test", search: () => Effect.succeed([]) })
      const search = (list: Array<string>) =>
        Effect.flatMap(open(list, { overrides, rules: { allow: ["web_search"] } }), ({ call }) =>
          call("web_search", { queries: ["q"] })
        )
      expect((yield* search(["search.test:443"])).text).toContain("No results")
      expect((yield* search(["docs.test"])).text).toContain("reach search.test")
    })
  )
})

describe("the list", () => {
  it.scopedLive(
    "gives way to an explicit `off`, comes back with `on`, and reads as `off` to whatever knows no lists",
    () =>
      Effect.gen(function* () {
        const { open } = yield* setUp()
        const shell = FakeShell.make(() => ({ stderr: "Could not resolve host", code: 6 }))
        const tools = [...standardTools, WebTools.plugin, Commands.plugin]
        const { session, fetch, bash, host, model } = yield* open(["Docs.Test"], {
          network: "off",
          tools,
          overrides: shell.layer
        })
        expect(yield* fetch("http://docs.test/")).toMatch(/cannot ask|network is off/)
        expect((yield* Effect.provide(Sessions.open({ allowDomains: ["a.test"] }), host)).permissions.network).toBe(
          "off"
        )

        yield* session.setPermissions({ network: "on" })
        expect(yield* fetch("http://docs.test/")).toContain("answers")
        expect(JSON.stringify(model.requests.at(-1))).toContain("Network: limited to docs.test.")
        expect((yield* bash("true")).text).toContain("cannot enforce an allow-list")
        expect(shell.spawned.at(-1).confinement).toMatchObject({ network: "off", allowDomains: ["docs.test"] })
        expect(eventsOf(session, "network/mode").at(-1)).toEqual({
          mode: "off",
          allowDomains: ["docs.test"],
          open: true
        })

        yield* session.command("/permission allow-domain a.test, b.test:8080")
        expect(session.permissions.allowDomains).toEqual(["docs.test", "a.test", "b.test:8080"])
        const { message } = yield* Effect.flip(session.setPermissions({ allowDomains: ["https://a.test/"] }))
        expect(message).toContain('"https://a.test/" is not HOST[:PORT]')
        yield* session.command("/permission allow-domain any")
        expect([session.permissions.network, session.permissions.allowDomains]).toEqual(["on", undefined])
      })
  )

  it("reads each spelling of a host the same, and refuses what is none", () => {
    const spelled = [" Example.COM. ", "example.com", "bücher.example:0443", "::1", "[0::1]:80", "0x7f.1", "*.A.test"]
    expect(tidyList(spelled)).toEqual([
      "example.com",
      "xn--bcher-kva.example:443",
      "[::1]",
      "[::1]:80",
      "127.0.0.1",
      "*.a.test"
    ])
    const wrong = [
      "",
      "*",
      "*a.test",
      "a.*.test",
      "*.10.0.0.1",
      "a.test/x",
      "a.test,b.test",
      "a b",
      "u@a.test",
      "a.test:0",
      "a.test:70000",
      "a.test:",
      ".a.test",
      "10.0.0.0/8"
    ]
    expect(wrong.filter(parseEndpoint)).toEqual([])
    expect(["a.test", "evila.test", "x.a.test"].map((host) => isListed(["*.a.test"], { host, port: 80 }))).toEqual([
      false,
      false,
      true
    ])
  })

  it("on macOS opens the listed ports of localhost, and nothing else", () => {
    const profile = (allowDomains?: Array<string>) =>
      seatbeltOptions({ zones: [], network: "off", allowDomains })[1].split("(deny network*)")[1]
    expect([profile(), profile(["docs.test"])]).toEqual(["", ""])
    expect(profile(["localhost:3000", "docs.test"]).match(/"[^"]+"/g)).toEqual(['"localhost:3000"', '"localhost:3000"'])
  })
})
