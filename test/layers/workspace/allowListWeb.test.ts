import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Sessions, WebSearch } from "../../../src/index.js"
import { setUp } from "./allowListWorld.js"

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
