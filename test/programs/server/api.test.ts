// The API as a team would mount it: under a prefix in its own router, on a real socket.
import * as http from "node:http"
import * as path from "node:path"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpRouter from "@effect/platform/HttpRouter"
import { expect, it } from "@effect/vitest"
import { Chunk, Effect, Layer, Redacted, Schedule, Stream } from "effect"
import { Host, Persona, Preset, Sessions } from "../../../src/index.js"
import { listen } from "../../../src/programs/server/listen.js"
import { ApiClient, ConsoleApp, InboxLive, SessionGatewayLive } from "../../../src/server.js"
import { ScriptedModel } from "../../../src/testing.js"
import { unsafeVerified, Webhooks, WebhooksLive } from "../../../src/webhooks.js"
import { tempFolder } from "../../support/files.js"
import { gate, toolOf, userTexts } from "../../support/sessions.js"

const token = "the token"
const authorization = `Bearer ${token}`
const png = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex")
const deploy = toolOf("deploy", () => Effect.succeed("deployed"), { access: "external" })

const serve = Effect.fnUntraced(function* (script = () => "Fine.") {
  const root = tempFolder({ "served/sub/file": "", "other/file": "" })
  const workspace = path.join(root, "served")
  const model = ScriptedModel.make(script)
  const presets = [Preset.make("ops", [deploy]), Preset.make("poet", [Persona.make("You write verse.")])]
  const host = Host.layer({
    model,
    presets,
    workspace,
    home: path.join(root, "home"),
    overrides: InboxLive.layer(),
    limits: { imageBytes: 1_000 }
  })
  const services = yield* Layer.build(
    Layer.provideMerge(Layer.merge(SessionGatewayLive.layer(), WebhooksLive.layer()), host)
  )
  const inHost = Effect.provide(services)
  const app = yield* inHost(ConsoleApp.make({ token: Redacted.make(token), allowedHosts: ["agents.example"] }))
  const router = HttpRouter.mountApp(HttpRouter.empty, "/agents", app)
  const baseUrl = `${yield* listen(router, { host: "127.0.0.1", port: 0, field: "port" })}/agents`
  const client = yield* Effect.provide(ApiClient.make({ baseUrl, token: Redacted.make(token) }), FetchHttpClient.layer)

  /** Sends any header, and a body in chunks. It reads until `until` matches, or to the end. */
  const raw = (line: string, headers: object = { authorization }, body?: string | Buffer, until?: RegExp) =>
    Effect.async<{ status: number; text: string; headers: http.IncomingHttpHeaders }>((resume) => {
      const [method, route] = line.split(" ")
      const request = http.request(baseUrl + route, { method, headers: { ...headers }, agent: false }, (response) => {
        let text = ""
        const end = () => resume(Effect.succeed({ status: response.statusCode, text, headers: response.headers }))
        response
          .on("end", end)
          .on("data", (piece) => (text += piece) && until?.test(text) && (end(), request.destroy()))
      })
      request.on("error", (error) => resume(Effect.die(error)))
      if (body !== undefined) request.write(body)
      request.end()
    })

  const create = (payload = {}) => Effect.map(client.sessions.create({ payload }), ({ header: { id } }) => ({ id }))
  const turnEnd = (id: string, turn = 1) =>
    Stream.runCollect(
      Stream.takeUntil(client.events(id), ({ type, data }) => type === "turn/end" && data.turn === turn)
    )
  return { client, raw, create, turnEnd, model, inHost, root, workspace, baseUrl }
})

const eventually = <A, E>(effect: Effect.Effect<A, E>, until: (value: A) => boolean) =>
  Effect.retry(Effect.filterOrFail(effect, until), Schedule.spaced("10 millis"))

it.scopedLive("every route of the OpenAPI document needs the token, and refuses a foreign origin or host", () =>
  Effect.gen(function* () {
    const { raw, baseUrl } = yield* serve()
    const document = JSON.parse((yield* raw("GET /api/openapi.json")).text)
    expect(document).toMatchObject({ openapi: "3.1.0", security: [{ token: [] }] })
    const routes = Object.entries(document.paths).flatMap(([route, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${route.replace(/\{\w+\}/g, "x")}`)
    )
    expect(routes.length).toBeGreaterThan(25)
    for (const route of [...routes, "GET /api/openapi.json", "GET /api/unknown"]) {
      const tries = [
        {},
        { authorization, origin: "http://elsewhere.example" },
        { authorization, host: "elsewhere.example" }
      ]
      const answers = yield* Effect.forEach(tries, (headers) => raw(route, headers))
      expect([route, ...answers.map(({ status }) => status)]).toEqual([route, 401, 403, 403])
    }

    const cases: Array<[object, number]> = [
      [{ authorization: `${authorization}x` }, 401],
      [{ authorization: "Bearer " }, 401],
      [{ authorization: token }, 401],
      [{ authorization: `bearer ${token}` }, 200],
      [{ authorization, origin: "null" }, 403],
      [{ authorization, origin: "http://127.0.0.1:1" }, 403],
      [{ authorization, origin: new URL(baseUrl).origin }, 200],
      [{ authorization, host: "localhost:8080", origin: "http://localhost:8080" }, 200],
      [{ authorization, host: "agents.example", origin: "https://agents.example" }, 200],
      [{ authorization, host: "agents.example.elsewhere.example" }, 403]
    ]
    for (const [headers, status] of cases)
      expect([headers, (yield* raw("GET /api/sessions", headers)).status]).toEqual([headers, status])
    expect((yield* raw("GET ", {})).headers.location).toBe("./agents/")
    expect((yield* raw("GET /API/sessions", {})).status).toBe(404)
    expect((yield* raw("GET /", { host: "elsewhere.example" })).status).toBe(403)
    expect((yield* raw("GET /", {})).headers["content-security-policy"]).toContain("frame-ancestors 'none'")
  })
)

it.scopedLive("bad requests get a status and a reason, and start nothing", () =>
  Effect.gen(function* () {
    const { raw, create, client, root, workspace } = yield* serve()
    const { id } = yield* create()
    const image = { attachmentId: `sha256:${"0".repeat(64)}`, mediaType: "image/png", bytes: 1 }
    const cases: Array<[string, unknown, number, string]> = [
      ["POST /api/sessions", "{", 400, "not JSON"],
      ["POST /api/sessions", { sandbox: "read-only" }, 400, "sandbox"],
      ["POST /api/sessions", { preset: "nope" }, 400, "preset-not-found"],
      ["POST /api/sessions", { permission: "nope" }, 400, "invalid-permission"],
      ["POST /api/sessions", { workspace: path.join(root, "other") }, 400, "workspace-not-served"],
      ["POST /api/sessions", { workspace: `${workspace}/../other` }, 400, "workspace-not-served"],
      ["POST /api/sessions", { workspace: `${workspace}/sub` }, 400, "workspace-not-served"],
      ["POST /api/sessions", { title: "x".repeat(5 << 20) }, 413, "over 4194304 bytes"],
      [`POST /api/sessions/${id}/prompt`, { text: " " }, 400, "empty-prompt"],
      [`POST /api/sessions/${id}/prompt`, { text: "See", images: [image] }, 404, "ATTACHMENT_NOT_FOUND"],
      [`POST /api/sessions/${id}/approvals/a`, { outcome: { toString: 1 } }, 400, '["outcome"]'],
      [`POST /api/sessions/${id}/commands`, { line: "/nope" }, 400, "unknown-command"],
      [`POST /api/sessions/${id}/plugins/nope-1/stop`, undefined, 404, "plugin-missing"],
      [`GET /api/sessions/${id}/events?from=999`, undefined, 400, "past-the-end"],
      ["GET /api/sessions/missing/events", undefined, 404, "not-found"],
      ["GET /api/sessions/..%2Fx", undefined, 400, "id"],
      ["GET /api/sessions?limit=0", undefined, 400, "limit"],
      ["GET /api/sessions?workspace=%00", undefined, 400, "NUL"],
      ["POST /api/attachments", "<svg/>", 400, "UNSUPPORTED_IMAGE_TYPE"],
      ["POST /api/attachments", "x".repeat(1_001), 413, "limits.imageBytes"],
      ["POST /api/mcp/nope/reconnect", undefined, 404, "no MCP server"],
      ["GET /api/nope", undefined, 404, "no-route"]
    ]
    for (const [line, body, status, words] of cases) {
      const answer = yield* raw(
        line,
        { authorization },
        typeof body === "object" ? JSON.stringify(body) : (body as string)
      )
      expect({ line, ...answer }).toMatchObject({ line, status, text: expect.stringContaining(words) })
    }
    expect((yield* client.sessions.list({ urlParams: {} })).sessions).toHaveLength(1)
    expect((yield* client.sessions.get({ path: { id } })).turn).toBe(0)

    const asCurlSendsIt = { authorization, "content-type": "application/x-www-form-urlencoded" }
    expect((yield* raw("POST /api/sessions", asCurlSendsIt, '\ufeff{"title": "Ünï"}\r\n')).text).toContain(
      '"title":"Ünï"'
    )
    expect((yield* raw("POST /api/sessions")).status).toBe(201)
  })
)

it.scopedLive("a stored session of another workspace can be read, but not resumed or forked", () =>
  Effect.gen(function* () {
    const { client, inHost, root } = yield* serve()
    const { id } = yield* inHost(Effect.scoped(Sessions.open({ workspace: path.join(root, "other") })))
    expect((yield* client.sessions.get({ path: { id } })).status).toBe("unloaded")
    const tries = [
      client.sessions.prompt({ path: { id }, payload: { text: "Hi" } }),
      client.sessions.fork({ path: { id }, payload: {} })
    ]
    for (const attempt of tries)
      expect(yield* Effect.flip(attempt)).toMatchObject({ _tag: "BadRequest", code: "workspace-not-served" })
  })
)

it.scopedLive("the typed client recomposes, prompts with an image, forks, pages and deletes", () =>
  Effect.gen(function* () {
    const { client, create, turnEnd, model } = yield* serve()
    const path = yield* create()
    expect((yield* client.sessions.recompose({ path, payload: { preset: "poet" } })).preset).toBe("poet")
    const image = yield* client.attachments.save({ payload: png, urlParams: { name: "a b.png" } })
    expect(Buffer.from(yield* client.attachments.read({ path: { key: image.attachmentId } }))).toEqual(png)
    yield* client.sessions.prompt({ path, payload: { text: "A haiku", images: [image] } })
    yield* turnEnd(path.id)
    expect(model.requests[0].system).toContain("You write verse.")
    expect(model.requests[0].messages.at(-1).content).toContainEqual({ type: "image", attachment: image })
    const late = yield* Effect.flip(client.sessions.recompose({ path, payload: { preset: "ops" } }))
    expect(late).toMatchObject({ _tag: "Conflict", code: "preset-locked" })

    const fork = yield* client.sessions.fork({ path, payload: { title: "Again" } })
    expect(fork).toMatchObject({ preset: "poet", turn: 1, status: "idle", header: { parentSession: path.id } })
    const first = yield* client.sessions.list({ urlParams: { limit: 1 } })
    const second = yield* client.sessions.list({ urlParams: { limit: 1, offset: first.nextOffset } })
    expect([...first.sessions, ...second.sessions].map(({ title }) => title).sort()).toEqual(["A haiku", "Again"])
    expect(second.nextOffset).toBeUndefined()

    yield* client.sessions.delete({ path })
    expect(yield* Effect.flip(Stream.runDrain(client.events(path.id)))).toMatchObject({ _tag: "NotFound" })
  })
)

it.scopedLive("steering reaches the next step, and cancelling ends the turn", () =>
  Effect.gen(function* () {
    const [first, second] = [gate(), gate()]
    const { client, create, turnEnd, model } = yield* serve([
      () => Effect.as(first.pass, "One."),
      () => Effect.as(second.pass, "Two.")
    ])
    const path = yield* create()
    yield* client.sessions.prompt({ path, payload: { text: "Go" } })
    yield* first.reached
    yield* client.sessions.steer({ path, payload: { text: "Left" } })
    yield* Effect.zipRight(first.open, second.reached)
    expect(userTexts(model.requests[1]).at(-1)).toBe("Left")
    yield* client.sessions.cancel({ path })
    expect(Chunk.unsafeLast(yield* turnEnd(path.id)).data).toEqual({
      turn: 1,
      reason: { kind: "aborted", cause: "user" }
    })
  })
)

it.scopedLive(
  "of many answers to an approval one wins, and a stream resumes from any event with no gap or repeat",
  () =>
    Effect.gen(function* () {
      const { client, raw, create, turnEnd } = yield* serve([{ tool: "deploy" }, "Done,\n\nand\r\nid: 99"])
      const { id } = yield* create()
      yield* client.sessions.prompt({ path: { id }, payload: { text: "Deploy" } })
      const [{ id: key }] = yield* eventually(client.inbox.list(), (all) => all.length > 0)
      const answer = (id: string, outcome: "allowed-once") =>
        client.inbox.answerApproval({ path: { id, key }, payload: { outcome } })
      expect(yield* answer("another", "allowed-once")).toEqual({ accepted: false })
      const outcomes = ["rejected", "allowed-once", "rejected", "allowed-once"] as Array<never>
      const replies = yield* Effect.forEach(outcomes, (outcome) => answer(id, outcome), { concurrency: "unbounded" })
      const winners = outcomes.filter((_, index) => replies[index].accepted)
      const log = Chunk.toArray(yield* turnEnd(id)).filter(({ seq }) => seq !== undefined)
      expect(log.filter(({ type }) => type === "approval/decided").map(({ data }) => data.outcome)).toEqual(winners)

      for (const { seq } of log.slice(0, -1)) {
        const { text } = yield* raw(
          `GET /api/sessions/${id}/events?from=0`,
          { authorization, "last-event-id": seq },
          undefined,
          /turn\/end.*\n\n/
        )
        expect([...text.matchAll(/^id: (\d+)$/gm)].map(([, n]) => Number(n))).toEqual(
          log.slice(seq + 1).map((event) => event.seq)
        )
      }
    })
)

it.scopedLive("a webhook session's approval is in the inbox, and a delivery is found whatever its id", () =>
  Effect.gen(function* () {
    const { client, inHost, workspace } = yield* serve([{ tool: "deploy" }, "Done."])
    const key = `a/b?c#d%2F${"e".repeat(110)}`
    yield* inHost(Webhooks.register({ id: "ship", kind: "test", run: () => ({ workspace, prompt: "Ship" }) }))
    const event = { name: "push", payload: { ref: "main" } }
    yield* inHost(
      Webhooks.dispatch(
        unsafeVerified({ kind: "test", source: "test", deliveryId: key, receivedAt: Date.now(), event })
      )
    )
    const [waiting] = yield* eventually(client.inbox.list(), (all) => all.length > 0)
    yield* client.inbox.answerApproval({
      path: { id: waiting.sessionId, key: waiting.id },
      payload: { outcome: "allowed-once" }
    })
    const done = yield* eventually(
      client.deliveries.list({ urlParams: { status: "completed" } }),
      ({ deliveries }) => deliveries.length > 0
    )
    expect(done.deliveries).toMatchObject([{ id: key, sessions: [waiting.sessionId] }])
    expect((yield* client.deliveries.get({ path: { key } })).payload).toEqual({ ref: "main" })
    expect(yield* Effect.flip(client.deliveries.retry({ path: { key } }))).toMatchObject({ _tag: "Conflict" })
  })
)
