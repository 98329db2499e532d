import * as path from "node:path"
import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Logger, LogLevel } from "effect"
import * as Dynamic from "../../../src/dynamic.js"
import { ActingUser, Attachments, Commands, Host, Preset, Sessions } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { CurrentCaller } from "../../../src/programs/server/api/Caller.js"
import { makeRouteCheck } from "../../../src/programs/server/api/routeAccess.js"
import { listen } from "../../../src/programs/server/listen.js"
import { Api, ConsoleApp, InboxLive, SessionGatewayLive } from "../../../src/server.js"
import { FakeMcpSupervisor, ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf, resultsOf, toolOf } from "../../support/sessions.js"

const png = (mark: number) => Buffer.from(`89504e470d0a1a0a0000000d494844520${mark}`, "hex")
const tools = [
  toolOf("deploy", () => Effect.map(ActingUser, ({ name }) => `deployed for ${name}`), { access: "external" }),
  toolOf("escape", () => Effect.succeed("out"), {
    access: "confined",
    escalation: () => ({ mode: "danger-full-access", justification: "To get out." })
  }),
  toolOf("draw", () => Effect.flatMap(Attachments, (store) => store.save({ bytes: png(2) })), {
    render: (attachment) => ({ content: [{ type: "image", attachment }] })
  })
]

const serve = Effect.fnUntraced(function* (parts = []) {
  const root = tempFolder({ "first/file": "", "second/file": "" })
  const [first, second] = ["first", "second"].map((name) => path.join(root, name))
  const callers = {
    ann: { owner: "north" },
    nina: { owner: "north", admin: true },
    sam: { owner: "south" },
    root: { admin: true },
    pat: {
      owner: "north",
      workspaces: [second],
      presets: ["other"],
      permissions: { permission: "read-only", network: "off" }
    },
    ownerless: {},
    misspelt: { owner: "north", preset: ["other"] }
  }
  const model = ScriptedModel.make(({ messages }) =>
    messages.at(-1).role === "tool" ? "Done." : { tool: messages.at(-1).content[0].text }
  )
  const host = Host.layer({
    model,
    presets: [Preset.make("ops", [...tools, ...parts]), Preset.make("other", [])],
    plugins: [Commands.plugin],
    home: path.join(root, "home"),
    requireOwner: true,
    overrides: [InboxLive.layer(), FakeMcpSupervisor.make({ docs: { tools: {} } }).layer]
  })
  const services = yield* Layer.build(
    Layer.provideMerge(SessionGatewayLive.layer({ workspaces: [first, second] }), host)
  )
  const authenticate = ({ headers: { "x-user": name } }) => Effect.succeed(callers[name] && { name, ...callers[name] })
  const app = yield* Effect.provide(ConsoleApp.make({ authenticate }), services)
  const origin = yield* Logger.withMinimumLogLevel(
    listen(app, { host: "127.0.0.1", port: 0, field: "port" }),
    LogLevel.None
  )

  const open = (user: string, line: string, body?) => {
    const [method, route] = line.split(" ")
    const binary = Buffer.isBuffer(body)
    const headers = { "x-user": user, "content-type": binary ? "application/octet-stream" : "application/json" }
    return Effect.promise(() => fetch(origin + route, { method, headers, body: binary ? body : JSON.stringify(body) }))
  }
  const send = (user: string, line: string, body?) =>
    Effect.flatMap(open(user, line, body), (response) =>
      Effect.map(
        Effect.promise(() => response.text()),
        (text) => ({ status: response.status, text, body: /^[[{]/.test(text) && JSON.parse(text) })
      )
    )
  const sessions = Context.get(services, Sessions).acrossOwners
  const create = (user: string, body = {}) =>
    Effect.flatMap(send(user, "POST /api/sessions", body), ({ body: { header } }) => sessions.revive(header.id))
  const prompt = (user: string, session, text: string) =>
    Effect.zipRight(send(user, `POST /api/sessions/${session.id}/prompt`, { text }), session.settled)
  return { open, send, create, prompt, sessions, first, second }
})

const routes: Array<string> = []
HttpApi.reflect(Api, {
  onGroup: () => {},
  onEndpoint: ({ endpoint }) => routes.push(`${endpoint.method} ${endpoint.path}`)
})

it.scopedLive("no route of the API shows or changes another owner's session, and only the listed ones are open", () =>
  Effect.gen(function* () {
    const { send, create, prompt } = yield* serve([Mcp.server({ serverName: "docs", command: "docs" })])
    const session = yield* create("ann", { title: "north's secret" })
    const { waiting } = yield* prompt("ann", session, "deploy")
    const before = session.log.length

    const open = []
    for (const route of routes) {
      const line = (id: string) => route.replace(":id", id).replace(":key", waiting[0].id)
      const body = route.startsWith("POST") ? {} : undefined
      expect((yield* send("nobody", line(session.id), body)).status).toBe(401)
      const { status, text } = yield* send("sam", line(session.id), body)
      if (route.includes(":id") && status !== 403) {
        const missing = yield* send("sam", line("missing"), body)
        expect([route, status, text.replace(session.id, "missing")]).toEqual([route, 404, missing.text])
      } else if (status !== 403) open.push(route)
      expect(text).not.toMatch(/north|docs/)
      if (!route.includes(":id")) expect(text).not.toContain(session.id)
    }
    expect(open.toSorted()).toEqual([
      "GET /api/attachments/:key",
      "GET /api/host",
      "GET /api/inbox",
      "GET /api/overview",
      "GET /api/presets",
      "GET /api/sessions",
      "POST /api/attachments",
      "POST /api/commands",
      "POST /api/sessions"
    ])
    expect([session.log.length, session.status]).toEqual([before, "running"])
    for (const user of ["ann", "nina", "root"]) {
      for (const route of ["sessions", "inbox", "overview"])
        expect((yield* send(user, `GET /api/${route}`)).text).toContain(session.id)
    }
    const statusesOf = (line: string) =>
      Effect.forEach(["ann", "nina", "root"], (user) => Effect.map(send(user, line), ({ status }) => status))
    for (const route of ["mcp", "deliveries"]) expect(yield* statusesOf(`GET /api/${route}`)).toEqual([403, 200, 200])
    expect(yield* statusesOf("GET /metrics")).toEqual([403, 403, 200])
    for (const user of ["ownerless", "misspelt"]) expect((yield* send(user, "GET /api/sessions")).status).toBe(503)
  })
)

it.effect("a route that is added later is closed to all but an admin who has no owner", () =>
  Effect.gen(function* () {
    const later = HttpApiGroup.make("later").add(HttpApiEndpoint.get("search")`/api/sessions/search`)
    const check = makeRouteCheck(Api.add(later), undefined)
    const request = HttpServerRequest.fromWeb(new Request("http://localhost/api/sessions/search"))
    const outcomes = yield* Effect.forEach(
      [{ owner: "north" }, { owner: "north", admin: true }, { admin: true }],
      (caller) =>
        check.pipe(
          Effect.provideService(CurrentCaller, { name: "n", ...caller }),
          Effect.provideService(HttpServerRequest.HttpServerRequest, request),
          Effect.match({ onFailure: ({ _tag }) => _tag, onSuccess: () => "open" })
        )
    )
    expect(outcomes).toEqual(["Forbidden", "Forbidden", "open"])
  })
)

it.scopedLive("a caller starts sessions only within their workspaces, presets and permissions", () =>
  Effect.gen(function* () {
    const { send, create, first, second } = yield* serve()
    const refused = [
      { workspace: second },
      { workspace: `${first}/../second` },
      { preset: "other" },
      { preset: "standard" },
      { permission: "danger-full-access" },
      { owner: "south" }
    ]
    for (const body of refused)
      expect([body, (yield* send("ann", "POST /api/sessions", body)).status]).toEqual([body, 403])
    for (const body of refused.slice(0, 3)) expect((yield* send("nina", "POST /api/sessions", body)).status).toBe(201)
    expect((yield* send("ann", "POST /api/sessions", { knobs: {} })).status).toBe(400)
    expect((yield* send("root", "POST /api/sessions", {})).text).toContain("needs an owner")
    expect((yield* create("root", { owner: "south" })).header.owner).toBe("south")

    expect(yield* create("pat")).toMatchObject({
      workspace: second,
      preset: "other",
      permissions: { sandbox: "read-only", network: "off" }
    })
    expect((yield* send("pat", "GET /api/host")).body).toMatchObject({
      workspaces: [second],
      preset: "other",
      admin: false
    })
    expect(Object.keys((yield* send("pat", "GET /api/host")).body.permissionPresets)).toEqual(["read-only"])
    expect((yield* send("ann", "GET /api/presets")).body.map(({ id }) => id)).toEqual(["ops"])

    const session = yield* create("ann")
    const at = `POST /api/sessions/${session.id}`
    expect((yield* send("ann", `${at}/recompose`, { preset: "other" })).status).toBe(400)
    expect((yield* send("ann", `${at}/commands`, { line: "/preset other" })).body.kind).toBe("error")
    expect((yield* send("ann", `${at}/commands`, { line: "/preset" })).text).not.toContain("other")
    expect((yield* send("pat", `${at}/fork`, {})).status).toBe(403)
    expect((yield* send("ann", `${at}/fork`, {})).body.header.owner).toBe("north")
  })
)

it.scopedLive("only an admin widens permissions, allows an escalation, saves a plugin or uses /mcp", () =>
  Effect.gen(function* () {
    const { send, create, prompt, second } = yield* serve([
      Dynamic.tools,
      Mcp.server({ serverName: "docs", command: "docs" })
    ])
    const session = yield* create("ann")
    const command = (user: string, line: string) =>
      Effect.map(send(user, `POST /api/sessions/${session.id}/commands`, { line }), ({ body }) => body)
    for (const narrower of ["read-only", "network off", "deny other", "allow-domain example.com"])
      expect((yield* command("ann", `/permission ${narrower}`)).kind).toBe("success")
    const wider = [
      "workspace-write",
      "network on",
      "git write",
      "allow-domain any",
      "allow-domain example.org",
      `add-dir ${second}`,
      "allow deploy"
    ].map((change) => `/permission ${change}`)
    for (const line of [...wider, "/plugins save x-1 mine", "/mcp"])
      expect((yield* command("ann", line)).text).toContain("Only an admin")
    for (const line of [wider[0], "/mcp"]) expect((yield* command("nina", line)).kind).toBe("success")

    const allow = (user: string, { waiting }) =>
      send(user, `POST /api/sessions/${session.id}/approvals/${waiting[0].id}`, { outcome: "allowed-once" })
    const escaping = yield* prompt("ann", session, "escape")
    expect((yield* allow("ann", escaping)).status).toBe(403)
    expect((yield* allow("nina", escaping)).body).toEqual({ accepted: true })
    yield* session.idle
    yield* allow("pat", yield* prompt("ann", session, "deploy"))
    yield* session.idle
    expect(resultsOf(session)).toEqual(["out", "deployed for ann"])
    expect(eventsOf(session, "approval/decided").map(({ by }) => by)).toEqual(["nina", "pat"])
  })
)

it.scopedLive("an image is its owner's, whether it was uploaded or a tool made it", () =>
  Effect.gen(function* () {
    const { send, create, prompt } = yield* serve()
    const [ours, theirs] = [yield* create("ann"), yield* create("sam")]
    yield* prompt("ann", ours, "draw")
    const drawn = ours.history.find(({ role }) => role === "tool").content[0].attachment
    for (const image of [(yield* send("ann", "POST /api/attachments", png(1))).body, drawn]) {
      const read = (user: string) =>
        Effect.map(send(user, `GET /api/attachments/${image.attachmentId}`), ({ status }) => status)
      expect(yield* Effect.forEach(["ann", "pat", "root", "sam"], read)).toEqual([200, 200, 200, 404])
      expect(
        (yield* send("sam", `POST /api/sessions/${theirs.id}/prompt`, { text: "x", images: [image] })).status
      ).toBe(404)
    }
  })
)

it.scopedLive("a stream ends when its session's id passes to another owner", () =>
  Effect.gen(function* () {
    const { open, sessions } = yield* serve()
    yield* sessions.start({ id: "ticket", owner: "north" })
    const stream = yield* open("ann", "GET /api/sessions/ticket/events")
    yield* Effect.flatMap(sessions.revive("ticket"), (session) => session.close())
    yield* Effect.sleep("50 millis")
    yield* sessions.delete("ticket")
    yield* (yield* sessions.start({ id: "ticket", owner: "south" })).prompt("south's secret")
    expect(yield* Effect.promise(() => stream.text())).not.toContain("south")
  })
)
