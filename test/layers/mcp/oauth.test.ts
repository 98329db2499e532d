import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Mcp from "../../../src/mcp.js"
import { tempFolder } from "../../support/files.js"
import { mcpHttpServer } from "../../support/mcp/httpServer.js"
import { oauthServer } from "../../support/mcp/oauthServer.js"
import { mcpSession, reaches } from "../../support/mcp/sessions.js"

const browser = (url: string) => Effect.asVoid(Effect.promise(() => fetch(url)))

const start = Effect.fnUntraced(function* (url: string, home = tempFolder(), oauth?: Mcp.OAuthClient) {
  const policy = { backoff: Schedule.spaced(20), reconnectWait: 100 }
  const opened = yield* mcpSession([Mcp.server({ serverName: "srv", url, oauth }, policy)], { home })
  const connector = Context.get(opened.services, Mcp.McpConnector)
  const target = { name: "srv", endpoint: { transport: "streamable-http", url, headers: {}, oauth } } as const
  return {
    ...opened,
    home,
    login: (visit = browser) =>
      Effect.zipRight(connector.login(target, visit), opened.session.command("/mcp reconnect")),
    logout: connector.logout(target),
    echo: (text: string) => opened.call("mcp__srv__echo", { text })
  }
})

it.scopedLive("asks for a login, keeps its tokens for the owner alone, refreshes them once, and never logs them", () =>
  Effect.gen(function* () {
    const { url, oauth, count } = yield* Effect.promise(oauthServer)
    const { server, login, logout, echo, call, home, notices, session } = yield* start(url)
    expect(server.status.state).toEqual({
      _tag: "Failed",
      error: "It needs a login. Run: bridle mcp login srv",
      needsLogin: true
    })
    expect(count("initialize")).toBe(1)

    yield* login()
    expect(yield* echo("hello")).toBe("hello")
    const folder = path.join(home, "mcp-logins")
    const [file] = fs.readdirSync(folder).map((name) => path.join(folder, name))
    expect([folder, file].map((each) => fs.statSync(each).mode & 0o777)).toEqual([0o700, 0o600])

    const another = yield* start(url, home)
    oauth.access = "expired"
    expect(yield* Effect.forEach(["a", "b", "c"], echo, { concurrency: 3 })).toEqual(["a", "b", "c"])
    expect(yield* another.echo("d")).toBe("d")
    expect(oauth.refreshes).toBe(1)
    expect(JSON.parse(fs.readFileSync(file, "utf8"))).toMatchObject({
      version: 1,
      grant: { refreshToken: "secret-refresh-2" }
    })

    expect(yield* call("mcp__srv__echo", { quote: true })).toContain("Bad call by Bearer [token]")
    expect(JSON.stringify([session.log, notices])).not.toContain("secret-")

    expect([yield* logout, yield* logout, fs.readdirSync(folder)]).toEqual([true, false, []])
    expect(yield* server.reconnect).toMatchObject({ needsLogin: true })
  })
)

it.scopedLive("keeps a login through an outage of the authorization server, and asks again once it is revoked", () =>
  Effect.gen(function* () {
    const { url, oauth } = yield* Effect.promise(oauthServer)
    const { server, login, echo, notices } = yield* start(url)
    yield* login()
    Object.assign(oauth, { access: "expired", tokenStatus: 503 })
    expect(yield* echo("a")).toMatch(/could not be refreshed.*Cannot take \[token\] now/)
    oauth.tokenStatus = 200
    yield* reaches(server, "Connected")
    expect(yield* echo("b")).toBe("b")

    Object.assign(oauth, { access: "expired", refresh: "revoked" })
    expect(yield* echo("c")).toContain("Its login is no longer valid. Run: bridle mcp login srv")
    yield* reaches(server, "Failed")
    expect(notices.join()).not.toContain("secret-")
  })
)

it.scopedLive("ignores a redirect that it did not ask for, and keeps the old login when a new one is refused", () =>
  Effect.gen(function* () {
    const { url, oauth } = yield* Effect.promise(oauthServer)
    const { login, echo } = yield* start(url)
    let stray = 0
    yield* login((address) =>
      Effect.promise(() => fetch(`${new URL(address).searchParams.get("redirect_uri")}?code=other&state=other`)).pipe(
        Effect.map(({ status }) => (stray = status)),
        Effect.zipRight(browser(address))
      )
    )
    expect(stray).toBe(400)
    oauth.denies = true
    expect((yield* Effect.flip(login())).message).toBe("The login was refused (access_denied).")
    expect(yield* echo("still")).toBe("still")
  })
)

it.scopedLive("sends the person to no address but a web page", () =>
  Effect.gen(function* () {
    const http = yield* Effect.promise(() =>
      mcpHttpServer(({ request, json, message }) => {
        if (request.url === "/register") return json(201, { ...message, client_id: "id" })
        if (request.url !== "/.well-known/oauth-authorization-server")
          return json(request.url === "/mcp" ? 401 : 404, {})
        const { origin } = http
        const endpoints = { token_endpoint: `${origin}/token`, registration_endpoint: `${origin}/register` }
        return json(200, {
          issuer: origin,
          authorization_endpoint: "file:///program",
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"],
          ...endpoints
        })
      })
    )
    const { login } = yield* start(http.url)
    expect((yield* Effect.flip(login(() => Effect.die("visited")))).message).toContain("OAuth needs an https address")
  })
)

it.scopedLive(
  "refuses a new login where the metadata lacks PKCE, unless the config allows it, and keeps an old one",
  () =>
    Effect.gen(function* () {
      const { url, oauth, count } = yield* Effect.promise(oauthServer)
      oauth.listsPkce = false
      const home = tempFolder()
      const strict = yield* start(url, home)
      expect((yield* Effect.flip(strict.login())).message).toContain("set oauth.allowMissingPkce")
      expect(count("POST")).toBe(0)
      yield* (yield* start(url, home, { allowMissingPkce: true })).login()
      oauth.access = "expired"
      yield* strict.session.command("/mcp reconnect")
      expect([yield* strict.echo("hello"), oauth.refreshes]).toEqual(["hello", 1])
    })
)

it.scopedLive("redeems no code that comes with another issuer's name", () =>
  Effect.gen(function* () {
    const { url, origin, oauth } = yield* Effect.promise(oauthServer)
    const { login } = yield* start(url)
    oauth.iss = "https://other.example"
    expect((yield* Effect.flip(login())).message).toContain("Issuer mismatch")
    expect(oauth.issued).toBe(0)
    oauth.iss = origin
    yield* login()
    expect(oauth.issued).toBe(1)
  })
)

it.scopedLive("keeps a login for each issuer, and uses the one that the server names", () =>
  Effect.gen(function* () {
    const [first, second] = yield* Effect.promise(() => Promise.all([oauthServer(), oauthServer()]))
    const { login, echo, server } = yield* start(first.url)
    yield* login()
    Object.assign(first.oauth, { issuer: second.origin, access: "secret-access-101" })
    second.oauth.issued = 100
    expect(yield* echo("a")).toContain("Run: bridle mcp login srv")
    expect([first.oauth.refreshes, second.seen]).toEqual([0, []])
    yield* server.reconnect
    yield* login()
    expect(yield* echo("b")).toBe("b")

    Object.assign(first.oauth, { issuer: "", access: "expired" })
    expect([yield* echo("c"), first.oauth.refreshes, second.oauth.refreshes]).toEqual(["c", 1, 0])
  })
)

it.scopedLive("gets its own tokens with client credentials, one at a time, and stores none", () =>
  Effect.gen(function* () {
    const { url, oauth } = yield* Effect.promise(oauthServer)
    const client = { grantType: "client_credentials", clientId: "robot", clientSecret: "secret-of-robot" } as const
    const { echo, home, login } = yield* start(url, tempFolder(), client)
    oauth.access = "expired"
    expect(yield* Effect.forEach(["a", "b", "c"], echo, { concurrency: 3 })).toEqual(["a", "b", "c"])
    expect([oauth.issued, fs.existsSync(path.join(home, "mcp-logins"))]).toEqual([2, false])
    expect((yield* Effect.flip(login())).message).toContain("It needs no login")

    const wrong = yield* start(url, home, { ...client, clientSecret: "secret-mistaken" })
    expect(wrong.notices[0]).toContain("Its client credentials got no token. invalid_client")
    expect(wrong.notices.join()).not.toContain("secret-")
    const elsewhere = yield* start(url, home, { ...client, issuer: "https://other.example" })
    expect([elsewhere.notices[0], oauth.issued]).toEqual([
      expect.stringContaining("oauth.issuer is https://other.example"),
      2
    ])
  })
)
