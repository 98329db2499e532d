import { once } from "node:events"
import { createRequire } from "node:module"
import * as net from "node:net"
import * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Tracer from "effect/Tracer"
import { Webhook as StandardSigner } from "standardwebhooks"
import { onTestFinished } from "vitest"
import { listen } from "../../../src/programs/server/listen.js"
import { FakeWebhooks } from "../../../src/testing.js"
import { type Delivery, WebhookError, WebhookRule, Webhooks, WebhookSource } from "../../../src/webhooks.js"
import { gitHubHeaders, issueOpened, secret, sendGitHub } from "../../support/webhooks.js"

const fixed = (value: string) => Effect.succeed(Redacted.make(value))
const github = (options: Partial<WebhookSource.SourceOptions> = {}) =>
  WebhookSource.github({ secret: fixed(secret), ...options })

/** The source on a real port, over the fake service, with a rule of each kind that records what it gets. */
const serve = async (source: WebhookSource.Source) => {
  const fake = FakeWebhooks.make()
  const seen: Array<Delivery> = []
  const logs: Array<string> = []
  const logger = Logger.map(Logger.jsonLogger, (line) => void logs.push(line))
  const logging = Layer.merge(Logger.replace(Logger.defaultLogger, logger), Logger.minimumLogLevel(LogLevel.Debug))
  const runtime = ManagedRuntime.make(Layer.mergeAll(fake.layer, Layer.scope, logging))
  onTestFinished(() => runtime.dispose())
  for (const kind of ["github", "standard"]) {
    await runtime.runPromise(Webhooks.register({ id: kind, kind, run: (delivery) => void seen.push(delivery) }))
  }
  const url = await runtime.runPromise(listen(source, { host: "127.0.0.1", port: 0, field: "port" }))
  const rows = () => runtime.runPromise(Effect.flatMap(Webhooks, ({ list }) => list()))
  return { url, seen, rows, logs, runtime, fake }
}

/** Writes a request by hand, and gives the status of the answer. */
const raw = async (url: string, headers: Array<[string, string]>, ...body: Array<string | Buffer>) => {
  const socket = net.connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {})
  onTestFinished(() => void socket.destroy())
  socket.write(`POST / HTTP/1.1\r\nhost: test\r\n${headers.map((pair) => `${pair.join(": ")}\r\n`).join("")}\r\n`)
  for (const piece of body) socket.write(piece)
  return Number(String(await once(socket, "data")).split(" ")[1])
}

const chunked = (size: number) => `${size.toString(16)}\r\n${"x".repeat(size)}\r\n`

describe("GitHub", () => {
  it("accepts GitHub's published signature, and only then finds that the body is not JSON", async () => {
    const { url } = await serve(github())
    const published = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    const send = (signature: string) =>
      sendGitHub(url, "Hello, World!", { headers: { "x-hub-signature-256": signature } })
    expect(await send(published)).toMatchObject({ status: 400, text: "The payload is not a JSON object.\n" })
    for (const wrong of [
      published.replace(/7$/, "8"),
      published.slice(0, -1),
      `${published}0`,
      published.slice(7),
      "é"
    ]) {
      expect((await send(wrong)).status).toBe(401)
    }
  })

  it("takes all 329 example payloads, some as JSON and some as a form, and gives each body one session at most", async () => {
    type Example = { sender?: { type: string; login: string }; action?: string }
    const events: Array<{ name: string; examples: Array<Example> }> = createRequire(import.meta.url)(
      "@octokit/webhooks-examples"
    )
    const all = events.flatMap(({ name, examples }) => examples.map((payload) => ({ name, payload })))
    expect(all).toHaveLength(329)
    const bodies = all.map(({ payload }) => JSON.stringify(payload))
    const distinct = all.filter((_, index) => bodies.indexOf(bodies[index]) === index)
    const forRules = distinct.filter(
      ({ name, payload: { sender } }) => name !== "ping" && sender?.type !== "Bot" && !sender?.login.endsWith("[bot]")
    )

    const { url, seen, rows, runtime, fake } = await serve(github())
    const session = { workspace: "/project", title: "{{issue.title}}", prompt: "{{action}} {{issue.body}} {{sender}}" }
    await runtime.runPromise(Webhooks.register(WebhookRule.fromTemplate({ id: "all", kind: "github", session })))
    for (const [index, { name, payload }] of all.entries()) {
      const form = bodies.indexOf(bodies[index]) % 2 === 1
      const body = form ? String(new URLSearchParams({ payload: JSON.stringify(payload) })) : payload
      const headers = form ? { "content-type": "application/x-www-form-urlencoded" } : {}
      expect(await sendGitHub(url, body, { event: name, headers })).toMatchObject({ status: 202, text: "" })
    }
    expect(seen.map(({ event: { name, payload } }) => ({ name, payload }))).toEqual(forRules)
    expect(fake.sessions).toHaveLength(forRules.length)
    const statuses = (await rows()).map(({ status }) => status)
    expect(statuses).toHaveLength(distinct.length)
    expect(statuses.filter((status) => status === "ignored")).toHaveLength(distinct.length - forRules.length)
  })

  it("verifies the bytes as they came, and types the event", async () => {
    const { url, seen } = await serve(github({ name: "work" }))
    const body = '{ "action" : "opened",\r\n "repository": {"full_name": "a/b"}, "sender": {"login": "\\u00e9🐎"} }\n'
    await sendGitHub(url, body, { id: "one", headers: { "content-type": 'Application/JSON; charset="UTF-8"' } })
    expect(seen).toMatchObject([
      {
        source: "work",
        deliveryId: "one",
        event: { name: "issues", action: "opened", repository: "a/b", sender: "é🐎" }
      }
    ])
  })

  it("gives each bad request its status, leaves no row, and logs no secret or signature", async () => {
    const { url, rows, logs } = await serve(github({ maxBodyBytes: 100_000 }))
    const good = JSON.stringify(issueOpened(1))
    const status = async (body: string, headers = {}) => (await sendGitHub(url, body, { headers })).status
    const form = { "content-type": "application/x-www-form-urlencoded" }

    const get = await fetch(url)
    expect([get.status, get.headers.get("allow")]).toEqual([405, "POST"])
    for (const type of ["text/plain", "application/json; charset=latin1", "application/jsonx"]) {
      expect(await status(good, { "content-type": type })).toBe(415)
    }
    expect(await status(`"${"x".repeat(100_000)}"`)).toBe(413)
    for (const name of ["x-hub-signature-256", "x-github-delivery", "x-github-event"]) {
      for (const value of [undefined, " "]) expect(await status(good, { [name]: value })).toBe(400)
      const headers = await gitHubHeaders(good, { headers: { "content-length": String(good.length) } })
      expect(await raw(url, [...Object.entries(headers), [name, headers[name]]], good)).toBe(400)
    }
    expect(await status(good, { "x-github-delivery": "x".repeat(201) })).toBe(400)
    expect((await sendGitHub(url, good, { secret: "another" })).status).toBe(401)
    const deep = `{"a":${"[".repeat(40_000)}${"]".repeat(40_000)}}`
    for (const body of ["{", "[]", "null", '"text"', '{"n":1e999}', deep]) expect(await status(body)).toBe(400)
    for (const body of ["other=1", "payload=%7B", '{"title":"&payload={}&"}'])
      expect(await status(body, form)).toBe(400)

    const headers = Object.entries(await gitHubHeaders(good))
    expect(await raw(url, [...headers, ["content-length", "2"]], Buffer.from([0xff, 0xfe]))).toBe(400)
    expect(await raw(url, [...headers, ["content-length", "0"]])).toBe(401)
    expect(await raw(url, [...headers, ["content-length", "ten"]])).toBe(400)
    // Neither of these bodies ever ends.
    expect(await raw(url, [...headers, ["content-length", "100001"]])).toBe(413)
    expect(await raw(url, [...headers, ["transfer-encoding", "chunked"]], chunked(60_000), chunked(60_000))).toBe(413)

    expect(await rows()).toEqual([])
    expect(logs.join()).toContain("The signature is wrong.")
    expect(logs.join()).not.toMatch(/Secret to Everybody|[0-9a-f]{64}/)
  })

  it("answers 408 to a body that stalls, and takes others meanwhile", async () => {
    const { url, rows } = await serve(github({ bodyTimeout: "1 second" }))
    const stalled = raw(url, [...Object.entries(await gitHubHeaders("{}")), ["content-length", "2"]], "{")
    expect((await sendGitHub(url, issueOpened(1), { id: "good" })).status).toBe(202)
    expect(await stalled).toBe(408)
    expect((await rows()).map(({ id }) => id)).toEqual(["good"])
  })

  it("bounds what unverified requests hold, without turning small ones away", async () => {
    const { url } = await serve(github({ maxBodyBytes: 400_000, bodyTimeout: "1 minute" }))
    const headers: Array<[string, string]> = [
      ["content-type", "application/json"],
      ["content-length", "400000"]
    ]
    const unfinished = Array.from({ length: 10 }, () => raw(url, headers, "x".repeat(399_999)))
    expect(await Promise.race(unfinished)).toBe(503)
    expect((await sendGitHub(url, issueOpened(1))).status).toBe(202)
  })

  it("reads its secrets at each request, and lets an old one overlap", async () => {
    const secrets = { current: "", old: "" }
    const read = (key: keyof typeof secrets) => Effect.sync(() => Redacted.make(secrets[key]))
    const { url } = await serve(github({ secret: [Effect.fail("unset"), read("current"), read("old")] }))
    const statuses = () =>
      Promise.all(["one", "two"].map(async (secret) => (await sendGitHub(url, {}, { secret })).status))
    expect(await statuses()).toEqual([503, 503])
    secrets.current = "one"
    expect(await statuses()).toEqual([202, 401])
    Object.assign(secrets, { current: "two", old: "one" })
    expect(await statuses()).toEqual([202, 202])
    secrets.old = ""
    expect(await statuses()).toEqual([401, 202])
  })

  it("answers 503 with Retry-After when the delivery is not stored, and keeps the cause to itself", async () => {
    const faults = [
      new WebhookError({ reason: "full", message: "Too many are waiting." }),
      new WebhookError({ reason: "unavailable", message: "/private/path" }),
      Effect.dieMessage("/private/path")
    ]
    for (const fault of faults) {
      const { url } = await serve(
        Effect.updateService(github(), Webhooks, (real) => ({ ...real, dispatch: () => fault }))
      )
      const { status, headers, text } = await sendGitHub(url, issueOpened(1))
      expect([status, headers.get("retry-after")]).toEqual([503, "60"])
      expect(text).not.toContain("private")
    }
  })

  it("mounts in a team's own router, whose traces get no signature", async () => {
    const { runtime, seen } = await serve(github())
    const spans: Array<Tracer.Span> = []
    const base = await runtime.runPromise(Effect.tracer)
    const tracer = Tracer.make({
      context: base.context,
      span: (...args) => spans[spans.push(base.span(...args)) - 1]
    })
    const router = HttpRouter.all(HttpRouter.empty, "/hooks/github", github())
    const handler = HttpApp.toWebHandlerRuntime(
      await runtime.runPromise(Effect.withTracer(Effect.runtime<Webhooks>(), tracer))
    )(router)
    const request = new Request("http://test/hooks/github", {
      method: "POST",
      body: "{}",
      headers: await gitHubHeaders("{}")
    })
    expect((await handler(request)).status).toBe(202)
    expect(seen).toHaveLength(1)
    expect(spans[0].attributes.get("http.request.header.x-hub-signature-256")).toBe("<redacted>")
  })
})

describe("Standard Webhooks", () => {
  const [key, otherKey] = ["a", "b"].map((letter) => `whsec_${Buffer.from(letter.repeat(32)).toString("base64")}`)
  const body = JSON.stringify({ type: "order.paid", data: { id: 7 } })

  const send = async (url: string, id: string, { keys = [key], age = 0, headers = {} } = {}) => {
    const time = new Date(Date.now() - age * 1000)
    const signed = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(time.getTime() / 1000)),
      "webhook-signature": keys.map((each) => new StandardSigner(each).sign(id, time, body)).join(" ")
    }
    return (await fetch(url, { method: "POST", body, headers: { ...signed, ...headers } })).status
  }

  it("verifies the id, the time and the body, and judges duplicates by id alone", async () => {
    const { url, seen, rows } = await serve(WebhookSource.standard({ secret: fixed(key) }))
    expect(await send(url, "x", { keys: [otherKey] })).toBe(401)
    for (const age of [400, -400]) expect(await send(url, "x", { age })).toBe(401)
    expect(await send(url, "x", { headers: { "webhook-id": "y" } })).toBe(401)
    expect(
      await send(url, "x", { age: 400, headers: { "webhook-timestamp": String(Math.floor(Date.now() / 1000)) } })
    ).toBe(401)
    expect(await send(url, "x", { headers: { "webhook-timestamp": "soon" } })).toBe(400)
    expect(await send(url, "x", { keys: [] })).toBe(400)
    expect(await rows()).toEqual([])

    expect(await send(url, "a", { keys: [otherKey, key], age: 200 })).toBe(202)
    expect([await send(url, "a"), await send(url, "b")]).toEqual([202, 202])
    expect(seen).toMatchObject(["a", "b"].map((deliveryId) => ({ deliveryId, event: { name: "order.paid" } })))
  })

  it("answers 503 while its secret is not base64", async () => {
    expect(await send((await serve(WebhookSource.standard({ secret: fixed("not a key") }))).url, "a")).toBe(503)
  })
})
