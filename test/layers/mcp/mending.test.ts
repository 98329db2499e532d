import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import { afterEach, vi } from "vitest"
import { Message, Session } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { FakeMcpConnector } from "../../../src/testing.js"
import { put, tempFolder } from "../../support/files.js"
import { mcpHttpServer, textResult } from "../../support/mcp/httpServer.js"
import { mcpHost, mcpToolsIn, stdioServer } from "../../support/mcp/sessions.js"

afterEach(() => vi.unstubAllEnvs())

/** A host whose servers are in memory, and start only if their command is "right". */
const hostWith = Effect.fnUntraced(function* (...[plugins, options]: Parameters<typeof mcpHost>) {
  const [started, release] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
  const tools = { slow: () => Effect.as(Effect.zipRight(Deferred.succeed(started, undefined), release), "finished") }
  const fake = FakeMcpConnector.make({ a: { tools }, b: { tools }, c: { tools } })
  const picky = Layer.map(fake.layer, (context) => {
    const connector = Context.get(context, Mcp.McpConnector)
    const connect: typeof connector.connect = (given) =>
      given.endpoint.transport === "stdio" && given.endpoint.command !== "right"
        ? new Mcp.McpError({ reason: "unavailable", message: "No such command." })
        : connector.connect(given)
    return Context.make(Mcp.McpConnector, { ...connector, connect })
  })
  const overrides = Layer.provide(Mcp.McpSupervisorLive.layer({ backoff: Schedule.stop }), picky)
  const host = yield* mcpHost(plugins, { overrides, ...options })
  const { servers } = Context.get(host.services, Mcp.McpSupervisor)
  const settled = Effect.tap(
    servers,
    Effect.forEach((server) => server.settled)
  )
  const cards = Effect.map(settled, (all) => all.map(({ name, status }) => `${name} ${status.state._tag}`).sort())
  const card = (name: string) => Effect.map(settled, (all) => all.filter((server) => server.name === name)[0])
  return { ...host, fake, cards, card, started, release }
})

const [right, wrong] = [{ command: "right" }, { command: "wrong" }]

const configFile = (mcpServers: object, name = "mcp.json") => {
  const folder = tempFolder()
  const write = (servers: object) => put(folder, { [name]: { mcpServers: servers } })
  write(mcpServers)
  return { folder, file: path.join(folder, name), write }
}

it.scoped("reads the file again on Reconnect, for every session, and leaves one card for each server", () =>
  Effect.gen(function* () {
    const { file, write } = configFile({ a: wrong, b: right })
    const { open, cards, card } = yield* hostWith([Mcp.configFiles({ files: [file] })])
    const sessions = [yield* open(), yield* open(), yield* open({ workspace: tempFolder() })]
    expect(yield* cards).toEqual(["a Failed", "a Failed", "b Connected", "b Connected"])

    write({ a: right, c: { url: "http://127.0.0.1:1/mcp" } })
    const old = yield* card("a")
    expect(yield* old.reconnect).toMatchObject({ _tag: "Connected" })
    expect(old.successor?.status).toMatchObject({ name: "a", source: file })
    expect(yield* cards).toEqual(["a Connected", "a Connected", "c Connected"])
    for (const session of sessions) {
      yield* session.prompt("Go.")
      expect(mcpToolsIn(session.tools)).toEqual(["mcp__a__slow", "mcp__c__slow"])
    }
  })
)

it.scoped("takes up added and removed servers on /mcp reconnect, and leaves a healthy one alone", () =>
  Effect.gen(function* () {
    const { file, write } = configFile({})
    const { open, fake } = yield* hostWith([Mcp.configFiles({ files: [file] })])
    const session = yield* open()
    const reconnect = (name = "") => Effect.map(session.command(`/mcp reconnect ${name}`), ({ text }) => text)
    write({ a: right })
    expect(yield* reconnect("a")).toBe("a (stdio): connected, 1 tool")
    write({ a: right, b: right })
    expect(yield* reconnect()).toBe("a (stdio): connected, 1 tool\nb (stdio): connected, 1 tool")
    expect(fake.attempts.map(({ server }) => server)).toEqual(["a", "b"])
    write({})
    expect(yield* reconnect("b")).toBe("MCP server b is no longer in the config.")
    expect([fake.connected, mcpToolsIn(session.tools)]).toEqual([[], []])
  })
)

it.scoped("mends a server whose sessions are all closed", () =>
  Effect.gen(function* () {
    const { file, write } = configFile({ a: { ...wrong, lifetime: "preset" }, b: right })
    const { open, cards, card } = yield* hostWith([Mcp.configFiles({ files: [file] })])
    yield* Effect.scoped(open())
    write({ a: { ...right, lifetime: "preset" } })
    expect(yield* (yield* card("a")).reconnect).toMatchObject({ _tag: "Connected" })
    expect(yield* cards).toEqual(["a Connected"])
  })
)

it.scoped(
  "shows an entry with an unset variable as failed, with its file and the cause, and takes no name with it",
  () =>
    Effect.gen(function* () {
      const { file } = configFile({ a: { ...right, env: { T: "${MCP_TEST_TOKEN}" } }, b: { args: 1 } })
      const plugins = [Mcp.server({ serverName: "b", ...right }), Mcp.configFiles({ files: [file] })]
      const { open, card, fake } = yield* hostWith(plugins)
      const session = yield* open()
      const { status, reconnect } = yield* card("a")
      expect(status).toMatchObject({ source: file, state: { _tag: "Failed", inConfig: true } })
      expect(status.state).toHaveProperty("error", expect.stringMatching(/mcp\.json:\d+: .*MCP_TEST_TOKEN is not set/))
      expect(yield* reconnect).toEqual(status.state)
      expect((yield* Mcp.McpSupervisor.visibleTo(session)).find(({ name }) => name === "b")?.status).toMatchObject({
        source: "preset p, in the program",
        state: { _tag: "Connected" }
      })
      expect(fake.connected).toEqual(["b"])
      vi.stubEnv("MCP_TEST_TOKEN", "set-now")
      expect(yield* reconnect).toMatchObject({ _tag: "Connected" })
    })
)

it.scoped("checks a workspace's trust again, and keeps the card to say so", () =>
  Effect.gen(function* () {
    const { folder: workspace, write } = configFile({ a: right }, ".mcp.json")
    let trusted = true
    const { open, card, cards, fake } = yield* hostWith([Mcp.configFiles({ workspace: true })], {
      workspace,
      trusts: () => Effect.sync(() => trusted)
    })
    yield* open()
    write({ a: right, b: right })
    trusted = false
    for (const _ of [1, 2])
      expect(yield* (yield* card("a")).reconnect).toHaveProperty("error", expect.stringContaining("not trusted"))
    expect([yield* cards, fake.connected]).toEqual([["a Failed"], []])
    trusted = true
    yield* (yield* card("a")).reconnect
    expect(yield* cards).toEqual(["a Connected", "b Connected"])
  })
)

it.scoped("shares one entry between workspaces, and takes it only from the one that has lost its trust", () =>
  Effect.gen(function* () {
    const [north, south] = [1, 2].map(() => configFile({ a: { url: "http://127.0.0.1:1/mcp" } }, ".mcp.json").folder)
    const trusted = new Set([north, south])
    const { open, cards } = yield* hostWith([Mcp.configFiles({ workspace: true })], {
      trusts: (workspace) => Effect.sync(() => trusted.has(workspace))
    })
    const sessions = [yield* open({ workspace: north }), yield* open({ workspace: south })]
    expect(yield* cards).toEqual(["a Connected"])
    trusted.delete(north)
    expect((yield* sessions[0].command("/mcp reconnect")).text).toContain("not trusted")
    for (const session of sessions) yield* session.prompt("Go.")
    expect(sessions.map(({ tools }) => mcpToolsIn(tools))).toEqual([[], ["mcp__a__slow"]])
  })
)

it.scoped("says on the card that the file cannot be parsed, and recovers once it can", () =>
  Effect.gen(function* () {
    const { file, write } = configFile({ a: wrong })
    const { open, card, cards } = yield* hostWith([Mcp.configFiles({ files: [file] })])
    yield* open()
    fs.writeFileSync(file, '{ "mcpServers": ')
    expect(yield* (yield* card("a")).reconnect).toHaveProperty("error", expect.stringContaining(`${file}:1`))
    write({ a: right })
    yield* (yield* card("a")).reconnect
    expect(yield* cards).toEqual(["a Connected"])
  })
)

it.scoped("reads a preset's row again", () =>
  Effect.gen(function* () {
    const root = tempFolder()
    const write = (config: object) =>
      put(root, { "mine/agent.cordis.yml": [{ id: "a", name: "mcp-client", config: { serverName: "a", ...config } }] })
    write({ command: "mistaken" })
    const { open, card, cards } = yield* hostWith([], { presetRoots: [root] })
    const session = yield* open({ preset: "mine" })
    expect((yield* card("a")).status).toMatchObject({
      source: `preset mine, in ${root}/mine`,
      state: { _tag: "Failed" }
    })
    write(right)
    expect((yield* session.command("/mcp reconnect a")).text).toBe("a (stdio): connected, 1 tool")
    expect(yield* cards).toEqual(["a Connected"])
  })
)

it.scoped("warns before it cuts a running call, and lets a call finish on a server that is only replaced", () =>
  Effect.gen(function* () {
    const { file, write } = configFile({ a: right })
    const { open, cards, started, release, fake } = yield* hostWith([Mcp.configFiles({ files: [file] })])
    const [caller, other] = [yield* open(), yield* open()]
    yield* caller.prompt("Go.")
    const calling = yield* Effect.fork(caller.callTool("mcp__a__slow", {}, { caller: "test" }))
    yield* started
    expect(yield* other.command("/mcp reconnect a")).toMatchObject({
      kind: "error",
      text: expect.stringContaining("has a call running")
    })
    expect(fake.attempts).toHaveLength(1)

    write({ a: { ...right, args: ["changed"] } })
    yield* other.command("/mcp reconnect")
    yield* Deferred.succeed(release, undefined)
    expect(Message.textOf((yield* Fiber.join(calling)).content)).toBe("finished")
    yield* Effect.promise(() => vi.waitFor(() => expect(fake.connected).toEqual(["a"])))
    expect(yield* cards).toEqual(["a Connected"])
  })
)

it.scopedLive("cuts the call when told to, and ends the old process before it starts the new", () =>
  Effect.gen(function* () {
    const { command, args, cwd } = stdioServer(`fs.appendFileSync("life", "start ")
      process.on("exit", () => fs.appendFileSync("life", "end "))
      serve({ tools: { hang: () => (fs.appendFileSync("life", "call "), never) } })`)
    const { file, write } = configFile({ a: { command, args, cwd } })
    const life = () => fs.readFileSync(path.join(cwd, "life"), "utf8")
    const { open } = yield* mcpHost([Mcp.configFiles({ files: [file] })])
    const [caller, other] = [yield* open(), yield* open()]
    yield* caller.prompt("Go.")
    const calling = yield* Effect.fork(caller.callTool("mcp__a__hang", {}, { caller: "test" }))
    yield* Effect.promise(() => vi.waitFor(() => expect(life()).toContain("call"), 30_000))
    write({ a: { command, args: [...args, "changed"], cwd } })
    expect((yield* other.command("/mcp reconnect a --force")).text).toContain("connected, 1 tool")
    expect(Message.textOf((yield* Fiber.join(calling)).content)).toContain("outcome is unknown")
    expect(life()).toBe("start call end start ")
  })
)

class Tenant extends Session.Tag("Tenant")<Tenant, { token: () => string }>() {}

it.scopedLive("gives each tenant a connection with its own credential, and runs the config as that session", () =>
  Effect.gen(function* () {
    const http = yield* Effect.promise(() =>
      mcpHttpServer(
        ({ message: { id, method }, request, json }) =>
          method === "tools/call" &&
          json(200, { jsonrpc: "2.0", id, result: textResult(`${request.headers.authorization}`) })
      )
    )
    const region = yield* FiberRef.make("none")
    const config = Effect.gen(function* () {
      const token = (yield* Tenant).token()
      if (token === "") return yield* Effect.fail(new Error("The vault is closed."))
      return {
        serverName: "crm",
        url: http.url,
        headers: { Authorization: `Bearer ${token} ${yield* FiberRef.get(region)}` }
      }
    })
    const { open, services, notices } = yield* mcpHost([Mcp.server(config)])
    const openAs = (token: () => string) =>
      Effect.tap(Effect.provideService(open(), Tenant, { token }), (session) => session.prompt("Go."))
    const seenBy = (session: Effect.Effect.Success<ReturnType<typeof open>>) =>
      Effect.map(session.callTool("mcp__crm__echo", {}, { caller: "test" }), ({ content }) => Message.textOf(content))

    let northToken = "north-1"
    const sessions = [yield* openAs(() => northToken), yield* openAs(() => northToken), yield* openAs(() => "south")]
    expect(yield* Effect.forEach(sessions, seenBy)).toEqual([
      "Bearer north-1 none",
      "Bearer north-1 none",
      "Bearer south none"
    ])
    expect(http.count("initialize")).toBe(2)

    northToken = "north-2"
    const [north] = yield* Context.get(services, Mcp.McpSupervisor).servers
    yield* Effect.locally(north.reconnect, region, "the operator's")
    for (const session of sessions) yield* session.prompt("Again.")
    expect(yield* Effect.forEach(sessions, seenBy)).toEqual([
      "Bearer north-2 none",
      "Bearer north-2 none",
      "Bearer south none"
    ])
    expect(http.count("initialize")).toBe(3)

    expect(mcpToolsIn((yield* openAs(() => "")).tools)).toEqual([])
    expect(notices).toEqual([expect.stringContaining("The vault is closed.")])
  })
)

it.scopedLive(
  "opens a session without a server whose config hangs or is not valid, and quotes none of its values",
  () =>
    Effect.gen(function* () {
      const invalid = { serverName: "crm", url: "http://127.0.0.1:1", toolSearch: "secret-value" }
      const plugins = [Mcp.server(Effect.never, { startupTimeout: "20 millis" }), Mcp.server(Effect.succeed(invalid))]
      const { open, notices } = yield* mcpHost(plugins)
      expect(yield* Mcp.McpSupervisor.visibleTo(yield* open())).toEqual([])
      expect(notices).toEqual([
        expect.stringContaining("did not finish in 20ms"),
        expect.stringMatching(/not valid: toolSearch\.$/)
      ])
    })
)
