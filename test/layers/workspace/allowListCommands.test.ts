import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { vi } from "vitest"
import { Sessions, Subagent } from "../../../src/index.js"
import * as PersistentBash from "../../../src/layers/plugins/bash/PersistentBash.js"
import { canLimitNetwork } from "../../support/allowList.js"
import { put } from "../../support/files.js"
import { eventsOf } from "../../support/sessions.js"
import { standardTools, until } from "../../support/tools.js"
import { publicAddress, setUp, viaProxy } from "./allowListWorld.js"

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
