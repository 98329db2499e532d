import { setTimeout } from "node:timers/promises"
import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import { Host, Message, type ModelRequest, Preset, SessionEvent, Sessions, Tool } from "../../../src/index.js"
import { timingOf } from "../../../src/layers/webhooks/schedules/timing.js"
import { InboxLive } from "../../../src/server.js"
import { FakeWebhooks, ScriptedModel } from "../../../src/testing.js"
import { Schedules, WebhookRule, Webhooks, WebhooksLive } from "../../../src/webhooks.js"
import { tempFolder } from "../../support/files.js"

const pause = Effect.promise(() => setTimeout(3))
const until = <A, E>(look: Effect.Effect<A, E>, done: (value: A) => unknown, tick = 0) =>
  Effect.repeat(Effect.zipRight(Effect.zipRight(pause, TestClock.adjust(tick)), look), {
    until: (value) => Boolean(done(value))
  })

const said = ({ messages }: ModelRequest) =>
  messages.flatMap((message) => (message.role === "user" ? [Message.textOf(message.content).split("\n").at(-1)] : []))

const start = Effect.fnUntraced(function* (model: ScriptedModel.ScriptedModel, home = tempFolder()) {
  const read: Array<unknown> = []
  const post = Tool.make("post", {
    description: "Posts.",
    parameters: Schema.Struct({}),
    access: "external",
    execute: () => Effect.map(Webhooks.delivery, (delivery) => read.push(delivery?.event.payload["n"]))
  })
  const host = Host.layer({ home, model, overrides: InboxLive.layer(), presets: [Preset.make("p", [post])] })
  const services = yield* Layer.build(Layer.provideMerge(WebhooksLive.layer({ concurrency: 2 }), host))
  const [webhooks, sessions] = [Context.get(services, Webhooks), Context.get(services, Sessions)]
  return {
    home,
    read,
    webhooks,
    sessions,
    schedules: Context.get(services, Schedules),
    rule: (id: string, session: object = {}) =>
      webhooks.register(
        WebhookRule.fromTemplate({
          id,
          kind: "github",
          thread: "#{{issue}}",
          session: { workspace: home, prompt: "Event {{n}}.", ...session }
        })
      ),
    deliver: (n: number, issue?: number | null) =>
      webhooks.dispatch(
        FakeWebhooks.delivery("github", { name: "issues", payload: { n, issue } }, { deliveryId: `d${n}` })
      ),
    reaches: (n: number, status: string) => until(webhooks.get(`d${n}`), (found) => found.status === status, 100),
    waits: (n: number) =>
      Effect.map(
        until(webhooks.get(`d${n}`), ({ waiting }) => waiting),
        ({ waiting }) => waiting[0]
      )
  }
})

const posting = () =>
  ScriptedModel.make(({ messages }) => (messages.at(-1)?.role === "tool" ? "Done." : { tool: "post" }))
const allowed = { outcome: "allowed-once" } as const

describe("a delivery that waits", () => {
  it.scoped("holds no slot and no session, and fails if a person stops or deletes it", () =>
    Effect.gen(function* () {
      const { rule, deliver, waits, reaches, sessions, read } = yield* start(posting())
      yield* rule("r", { answerTimeout: 0 })
      for (const n of [1, 2, 3]) yield* deliver(n)
      const [first, second, third] = yield* Effect.forEach([1, 2, 3], waits)
      expect(first.expiresAt).toBeUndefined()
      expect(yield* sessions.live).toEqual([])

      yield* (yield* sessions.revive(first.sessionId)).cancel()
      yield* sessions.delete(second.sessionId)
      yield* (yield* sessions.revive(third.sessionId)).requests.answer(third.id, allowed)
      expect((yield* reaches(1, "failed")).reason).toContain("cancelled")
      expect((yield* reaches(2, "failed")).reason).toContain("deleted")
      expect(yield* reaches(3, "completed")).not.toHaveProperty("waiting")
      expect(read).toEqual([3])
    })
  )
})

it.scoped("a running delivery whose session is deleted fails, and only a retry starts it again", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make([() => Effect.never, "Done."])
    const { rule, deliver, reaches, sessions, webhooks } = yield* start(model)
    yield* rule("r")
    yield* deliver(1)
    const [id] = (yield* until(webhooks.get("d1"), () => model.requests.length === 1)).sessions
    yield* sessions.delete(id)
    expect((yield* reaches(1, "failed")).reason).toContain("deleted")
    expect([model.requests.length, yield* sessions.list()]).toEqual([1, []])

    yield* webhooks.retry("d1")
    expect((yield* reaches(1, "completed")).sessions).toEqual([id])
  })
)

describe("a thread", () => {
  it.scoped("takes its deliveries in order and once each, and its tools read the one in hand", () =>
    Effect.gen(function* () {
      const model = posting()
      const { rule, deliver, waits, reaches, sessions, read, webhooks } = yield* start(model)
      yield* rule("r")
      for (const n of [1, 2, 2, 3]) yield* deliver(n, 7)
      for (const n of [1, 2, 3]) {
        const { id, sessionId } = yield* waits(n)
        expect((yield* webhooks.list({ status: "queued" })).length).toBe(3 - n)
        yield* (yield* sessions.revive(sessionId)).requests.answer(id, allowed)
        expect(yield* reaches(n, "completed")).toMatchObject({ runs: [{ thread: "#7" }] })
      }
      expect(said(model.requests.at(-1))).toEqual(["Event 1.", "Event 2.", "Event 3."])

      const [{ id }] = yield* sessions.list()
      const session = yield* sessions.revive(id)
      const { waiting } = yield* session.prompt("Post again.", { untilWaiting: true })
      yield* session.answer(waiting[0].id, allowed)
      expect(read).toEqual([1, 2, 3, undefined])
    })
  )

  it.scoped("is one for each rule and value, outlasts a restart, and follows a rule that was tightened", () =>
    Effect.gen(function* () {
      const home = tempFolder()
      const sessionsOf = (permission: string, ...sent: Array<[number, number | null | undefined]>) =>
        Effect.gen(function* () {
          const { rule, deliver, reaches, sessions } = yield* start(
            ScriptedModel.make(() => "Done."),
            home
          )
          for (const id of ["a", "b"]) yield* rule(id, { permission })
          for (const [n, issue] of sent) yield* deliver(n, issue)
          const ids = (yield* Effect.forEach(sent, ([n]) => reaches(n, "completed"))).flatMap((each) => each.sessions)
          expect((yield* sessions.resume(ids[0])).permissions.sandbox).toBe(permission)
          return ids
        }).pipe(Effect.scoped)
      const before = yield* sessionsOf("workspace-write", [1, 0], [2, 8], [3, undefined], [4, null])
      expect(new Set(before).size).toBe(8)
      expect(yield* sessionsOf("read-only", [5, 0])).toEqual(before.slice(0, 2))
    })
  )
})

describe("a schedule", () => {
  const hourly = (home: string) => ({
    id: "hourly",
    cron: "0 * * * *",
    session: { workspace: home, prompt: "At {{scheduledFor}}." }
  })

  it.scoped("fires on time, skips while the last runs, and makes one of those that it missed", () =>
    Effect.gen(function* () {
      const home = tempFolder()
      const gate = yield* Deferred.make<void>()
      const model = ScriptedModel.make(() => Effect.as(gate, "Done."))
      const everyTen = { ...hourly(home), cron: "*/10 * * * * *" }
      const finished = (webhooks: Webhooks["Type"], count: number) =>
        until(webhooks.list({ status: "completed" }), ({ length }) => length === count)
      yield* Effect.gen(function* () {
        const { schedules, webhooks, sessions } = yield* start(model, home)
        yield* schedules.register(everyTen)
        expect(yield* schedules.list).toMatchObject([{ timezone: "UTC", next: [10_000, 20_000, 30_000] }])
        yield* until(Effect.void, () => model.requests.length === 1, 100)
        for (let n = 0; n < 20; n++) yield* Effect.zipRight(TestClock.adjust("1 second"), pause)
        expect(yield* schedules.run("hourly")).toEqual({
          outcome: "skipped",
          delivery: "hourly@1970-01-01T00:00:10.000Z"
        })
        yield* Deferred.succeed(gate, undefined)
        const [{ sessions: ids }] = yield* finished(webhooks, 1)
        const { events } = yield* sessions.read(ids[0])
        expect(events.find(SessionEvent.is("sandbox/mode"))?.data.mode).toBe("read-only")
      }).pipe(Effect.scoped)

      yield* TestClock.setTime(1_001_000)
      const { schedules, webhooks } = yield* start(model, home)
      yield* schedules.register(everyTen)
      yield* finished(webhooks, 2)
      expect((yield* schedules.run("hourly")).outcome).toBe("queued")
      yield* finished(webhooks, 3)
      expect(yield* webhooks.list()).toHaveLength(3)
      expect(said(model.requests[0]).join()).toContain("1970-01-01T00:00:10.000Z")
    })
  )

  it.scoped.each([
    [{ cron: "* * * *" }, "five fields"],
    [{ cron: "61 * * * *" }, "61"],
    [{ cron: "0 0 30 2 *" }, "No date"],
    [{ timezone: "Europe/Berln" }, "no time zone"],
    [{ timeZone: "UTC" }, "timeZone"]
  ] as const)("refuses %j", ([change, problem]) =>
    Effect.gen(function* () {
      const { schedules, home } = yield* start(ScriptedModel.make([]))
      expect((yield* Effect.flip(schedules.register({ ...hourly(home), ...change }))).message).toContain(problem)
    })
  )

  it.effect.each([
    ["30 2 * * *", "2027-03-13T12:00Z", ["03-14T07", "03-15T06:30"]],
    ["30 1 * * *", "2027-11-06T12:00Z", ["11-07T05:30", "11-08T06:30"]],
    ["30 1 * * *", "2027-11-07T06:10Z", ["11-08T06:30"]],
    ["0 * * * *", "2027-11-07T04:30Z", ["11-07T05:00", "11-07T06:00", "11-07T07:00"]],
    ["0 * * * *", "2027-03-14T05:30Z", ["03-14T06:00", "03-14T07:00", "03-14T08:00"]]
  ] as const)("%s from %s keeps to New York's changes of clock", ([cron, from, expected]) =>
    Effect.map(timingOf({ cron, timezone: "America/New_York" }), ({ after }) => {
      let time = Date.parse(from)
      for (const each of expected) expect(new Date((time = after(time))).toISOString()).toContain(each)
    })
  )
})
