import { setTimeout } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import {
  Host,
  Message,
  ModelError,
  type ModelRequest,
  Models,
  Preset,
  SessionEvent,
  Sessions,
  Tool
} from "../../../src/index.js"
import * as SqliteInbox from "../../../src/layers/webhooks/inbox/SqliteInbox.js"
import { afterFailure, defaultRetry } from "../../../src/layers/webhooks/retries.js"
import * as SessionRunner from "../../../src/layers/webhooks/SessionRunner.js"
import * as WebhooksCore from "../../../src/layers/webhooks/WebhooksCore.js"
import { WebhookInbox } from "../../../src/services/WebhookInbox.js"
import { WebhookRunner } from "../../../src/services/WebhookRunner.js"
import { FakeWebhooks, ScriptedModel } from "../../../src/testing.js"
import {
  RunFailure,
  type SessionRequest,
  WebhookError,
  Webhooks,
  WebhooksLive,
  type WebhooksService
} from "../../../src/webhooks.js"
import { tempFolder } from "../../support/files.js"
import { planFor } from "./inboxContract.js"

const deliver = (webhooks: WebhooksService, deliveryId: string) =>
  webhooks.dispatch(FakeWebhooks.delivery("github", { name: "issues", payload: {} }, { deliveryId }))

/** Looks again in real time, so that the TestClock stays where it is. */
const until = <A, E>(look: Effect.Effect<A, E>, done: (value: A) => boolean) =>
  Effect.repeat(
    Effect.zipRight(
      Effect.promise(() => setTimeout(2)),
      look
    ),
    { until: done }
  )

const reaches = (webhooks: WebhooksService, id: string, wanted: string) =>
  until(webhooks.get(id), ({ status }) => status === wanted)

interface Setup extends WebhooksLive.EmbeddedOptions {
  home?: string
  request?: Partial<SessionRequest>
  tools?: Array<Tool.Tool>
}

/** A whole host, whose one rule asks for a session with the prompt "Task <delivery id>." */
const start = Effect.fnUntraced(function* (model: ScriptedModel.ScriptedModel, setup: Setup = {}) {
  const { home = tempFolder(), request, tools = [], ...options } = setup
  // Without the model layer's own retries, so that a fault reaches the inbox at once.
  const overrides = Layer.succeed(Models, { defaultModel: model.name, get: () => model.connect as never })
  const host = Host.layer({
    home,
    overrides,
    presets: [Preset.make("p", tools)],
    permission: "danger-full-access",
    network: "on"
  })
  const services = yield* Layer.build(Layer.provideMerge(WebhooksLive.layer(options), host))
  const webhooks = Context.get(services, Webhooks)
  const run = ({ deliveryId }: { deliveryId: string }) => ({
    workspace: home,
    prompt: `Task ${deliveryId}.`,
    ...request
  })
  yield* webhooks.register({ id: "r", kind: "github", run })
  return { webhooks, sessions: Context.get(services, Sessions) }
})

const said = ({ messages }: ModelRequest) =>
  messages.flatMap((message) => (message.role === "user" ? [Message.textOf(message.content).split("\n").at(-1)] : []))

const modelError = (reason: ModelError["reason"]) => () => new ModelError({ reason, model: "m", message: `${reason}.` })

it.scoped("starts a read-only root session with the network off, whatever the host has, and closes it", () =>
  Effect.gen(function* () {
    const { webhooks, sessions } = yield* start(ScriptedModel.make(["Done."]), {
      request: { title: "A title", rules: { deny: ["bash"] } }
    })
    expect(yield* deliver(webhooks, "a")).toEqual({ id: "a", outcome: "queued" })
    const [id] = (yield* reaches(webhooks, "a", "completed")).sessions
    expect(yield* sessions.live).toEqual([])
    expect(yield* sessions.list()).toMatchObject([{ id, title: "A title", header: { origin: "webhook" } }])
    const session = yield* sessions.resume(id)
    expect(session.permissions).toMatchObject({ sandbox: "read-only", network: "off", rules: [{ deny: ["bash"] }] })
    expect(session.history[0]).toMatchObject({
      source: { kind: "webhook", provider: "github", deliveryId: "a", ruleId: "r" }
    })
  })
)

it.scoped("has nobody to ask, so a call that needs approval does not run", () =>
  Effect.gen(function* () {
    let ran = false
    const post = Tool.make("post", {
      description: "Posts.",
      parameters: Schema.Struct({}),
      access: "external",
      execute: () => Effect.sync(() => (ran = true))
    })
    const { webhooks, sessions } = yield* start(ScriptedModel.make([{ tool: "post" }, "Done."]), { tools: [post] })
    yield* deliver(webhooks, "a")
    const { events } = yield* sessions.read((yield* reaches(webhooks, "a", "completed")).sessions[0])
    expect(events.find(({ type }) => type === "approval/decided")?.data).toMatchObject({ outcome: "unavailable" })
    expect(ran).toBe(false)
  })
)

it.scoped("runs a bounded number of sessions, oldest first, and sorts out other events meanwhile", () =>
  Effect.gen(function* () {
    const turns = yield* Queue.unbounded<void>()
    const model = ScriptedModel.make(() => Effect.as(Queue.take(turns), "Done."))
    const { webhooks, sessions } = yield* start(model, { concurrency: 2 })
    const ids = ["a", "b", "c", "d", "e"]
    for (const id of ids) yield* deliver(webhooks, id)
    yield* webhooks.register({ id: "never", kind: "standard", run: () => null })
    yield* webhooks.dispatch(FakeWebhooks.delivery("standard", { name: "", payload: {} }, { deliveryId: "unmatched" }))
    yield* reaches(webhooks, "unmatched", "ignored")

    for (let started = 2; started <= ids.length; started++) {
      yield* until(Effect.void, () => model.requests.length >= started)
      expect(model.requests.flatMap(said).sort()).toEqual(ids.slice(0, started).map((id) => `Task ${id}.`))
      expect(yield* sessions.live).toHaveLength(2)
      yield* Queue.offer(turns, undefined)
    }
  })
)

it.scoped("retries a transient fault on the Schedule, then fails, and goes on in the same session when told", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make([
      modelError("busy"),
      modelError("connection"),
      modelError("authentication"),
      "Done."
    ])
    const { webhooks, sessions } = yield* start(model, { retry: Schedule.addDelay(Schedule.once, () => "5 seconds") })
    yield* deliver(webhooks, "a")
    expect(yield* until(webhooks.get("a"), ({ runs }) => runs[0].retries === 1)).toMatchObject({
      status: "queued",
      reason: "r: busy."
    })
    expect(yield* sessions.live).toEqual([])
    yield* TestClock.adjust("4 seconds")
    expect(model.requests).toHaveLength(1)
    const later = Effect.zipRight(TestClock.adjust("1 second"), webhooks.get("a"))
    expect((yield* until(later, ({ status }) => status === "failed")).reason).toBe(
      "r: Gave up after 2 tries. connection."
    )

    yield* webhooks.retry("a")
    expect(yield* reaches(webhooks, "a", "failed")).toMatchObject({
      reason: "r: authentication.",
      runs: [{ retries: 0 }]
    })
    expect((yield* deliver(webhooks, "a")).outcome).toBe("retried")
    const done = yield* reaches(webhooks, "a", "completed")
    expect((yield* sessions.list()).map(({ id }) => id)).toEqual(done.sessions)
    expect(said(model.requests[3])).toEqual([
      "Task a.",
      ...Array(3).fill(expect.stringContaining("Go on with the task"))
    ])
    expect((yield* deliver(webhooks, "a")).outcome).toBe("duplicate")
  })
)

it.effect("waits longer after each fault, and at least as long as the provider asks", () =>
  Effect.gen(function* () {
    const delayAfter = (retries: number, retryAfterMs?: number) =>
      Effect.map(
        afterFailure(defaultRetry, new RunFailure({ message: "", transient: true, retryAfterMs }), retries),
        (next) => (next.kind === "postponed" ? next.delayMs : next.kind)
      )
    for (const [retries, usual] of [
      [0, 1_000],
      [3, 8_000],
      [19, 300_000]
    ]) {
      expect(Math.abs(Number(yield* delayAfter(retries)) / usual - 1)).toBeLessThanOrEqual(0.2)
    }
    expect(yield* delayAfter(0, 60_000)).toBe(60_000)
    expect(yield* delayAfter(20)).toBe("failed")
  })
)

it.scoped("fails with the reason when no session can be opened, and asks the mended rule again", () =>
  Effect.gen(function* () {
    const request = { preset: "missing" }
    const { webhooks } = yield* start(ScriptedModel.make(["Done."]), { request })
    yield* deliver(webhooks, "a")
    expect(yield* reaches(webhooks, "a", "failed")).toMatchObject({
      sessions: [],
      reason: expect.stringContaining('Preset "missing"')
    })
    request.preset = "p"
    yield* webhooks.retry("a")
    expect((yield* reaches(webhooks, "a", "completed")).sessions).toHaveLength(1)
  })
)

it.scoped("does not start again what a person cancelled", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make(() => Effect.never)
    const { webhooks, sessions } = yield* start(model)
    yield* deliver(webhooks, "a")
    yield* until(Effect.void, () => model.requests.length === 1)
    yield* Option.getOrThrow(yield* sessions.get((yield* webhooks.get("a")).sessions[0])).cancel()
    expect((yield* reaches(webhooks, "a", "failed")).reason).toBe("r: The turn was cancelled.")
  })
)

it.scoped("after a stop, resumes the session with a note, and does not send its prompt again", () =>
  Effect.gen(function* () {
    const setup = { home: tempFolder(), concurrency: 1 }
    const model = ScriptedModel.make([() => Effect.never, "Done.", "Done."])
    yield* Effect.scoped(
      Effect.gen(function* () {
        const { webhooks } = yield* start(model, setup)
        for (const id of ["a", "b"]) yield* deliver(webhooks, id)
        yield* until(Effect.void, () => model.requests.length === 1)
      })
    )
    const { webhooks, sessions } = yield* start(model, setup)
    yield* reaches(webhooks, "b", "completed")
    expect(model.requests.map(said)).toEqual([
      ["Task a."],
      ["Task a.", expect.stringMatching(/^This session was interrupted/)],
      ["Task b."]
    ])
    const { events } = yield* sessions.read((yield* webhooks.get("a")).sessions[0])
    expect(events.flatMap((event) => (SessionEvent.is(event, "turn/end") ? [event.data.reason] : []))).toEqual([
      { kind: "aborted", cause: "disposed" },
      { kind: "completed" }
    ])
    expect(yield* sessions.list()).toHaveLength(2)
  })
)

it.scoped("sends the prompt to a session that was only made, and nothing to one that had finished", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make(["Done."])
    const { sessions } = yield* start(model)
    const opened = SessionRunner.make(sessions).open({ ...planFor("s"), workspace: tempFolder(), prompt: "Task." })
    yield* Effect.scoped(opened)
    for (let times = 0; times < 2; times++) yield* Effect.scoped(Effect.flatMap(opened, ({ finish }) => finish))
    expect(model.requests.map(said)).toEqual([["Task."]])
  })
)

it.scoped("keeps a finished delivery for its retention, and no longer", () =>
  Effect.gen(function* () {
    const home = tempFolder()
    const recordsAfter = (days: number) =>
      Effect.gen(function* () {
        yield* TestClock.adjust(`${days} days`)
        const { webhooks } = yield* start(
          ScriptedModel.make(() => "Done."),
          { home, retentionDays: 7 }
        )
        yield* deliver(webhooks, `day+${days}`)
        yield* reaches(webhooks, `day+${days}`, "completed")
        return (yield* webhooks.list()).map(({ id }) => id)
      }).pipe(Effect.scoped)
    yield* recordsAfter(0)
    expect(yield* recordsAfter(7)).toEqual(["day+7", "day+0"])
    expect(yield* recordsAfter(1)).toEqual(["day+1", "day+7"])
    expect((yield* Effect.flip(start(ScriptedModel.make([]), { retentionDays: 6 }))).message).toContain("at least 7")
  })
)

it.scoped("with two workers on one inbox, a run moves when its worker goes silent, and the first lets go", () =>
  Effect.gen(function* () {
    const inbox = Context.get(yield* Layer.build(SqliteInbox.layer(":memory:")), WebhookInbox)
    const worker = (own: typeof inbox, finish: Effect.Effect<void>) =>
      WebhooksCore.layer({ lease: "3 seconds" }).pipe(
        Layer.provide([
          Layer.succeed(WebhookInbox, own),
          Layer.succeed(WebhookRunner, { open: () => Effect.succeed({ finish }) })
        ]),
        Layer.build,
        Effect.map(Context.get(Webhooks))
      )
    let silent = false
    const letGo = yield* Deferred.make<void>()
    const away = new WebhookError({ reason: "unavailable", message: "Away." })
    const first = yield* worker(
      { ...inbox, renew: (...args) => Effect.suspend(() => (silent ? away : inbox.renew(...args))) },
      Effect.onInterrupt(Effect.never, () => Deferred.succeed(letGo, undefined))
    )
    yield* first.register({ id: "r", kind: "github", run: () => ({ workspace: "/project", prompt: "Go." }) })
    yield* deliver(first, "a")
    const { sessions } = yield* until(first.get("a"), ({ sessions }) => sessions.length > 0)
    const second = yield* worker(inbox, Effect.void)
    const tick = Effect.zipRight(TestClock.adjust("500 millis"), second.get("a"))
    for (let ticks = 0; ticks < 20; ticks++) expect((yield* until(tick, () => true)).status).toBe("running")

    silent = true
    expect(yield* until(tick, ({ status }) => status === "completed")).toMatchObject({ sessions })
    silent = false
    yield* until(Effect.zipRight(tick, Deferred.isDone(letGo)), (done) => done)
  })
)
