import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import { Attachments, Host, Preset, Sessions, SessionStore } from "../../src/index.js"
import { Retention } from "../../src/server.js"
import { FakeApproval, ScriptedModel } from "../../src/testing.js"
import { png } from "../layers/store/attachments/contract.js"
import { event, header } from "../layers/store/contract.js"
import { put, tempFolder } from "../support/files.js"
import { toolOf, userTexts } from "../support/sessions.js"

const refund = toolOf("refund", () => Effect.succeed("refunded"), { access: "external" })
const model = ScriptedModel.make((request) =>
  userTexts(request).includes("Refund.") && request.messages.every(({ role }) => role !== "tool")
    ? { tool: "refund" }
    : "Done."
)
const host = (options: object) =>
  Host.layer({
    model,
    presets: [Preset.make("p", [refund])],
    overrides: FakeApproval.make({ outcome: "deferred" }).layer,
    ...options
  })

const say = (id: string, prompt: unknown = "Hello.", options = {}) =>
  Effect.scoped(Effect.flatMap(Sessions.openOrResume(id, options), (session) => session.prompt(prompt)))
const write = (id: string, more: object, events: Array<unknown> = []) =>
  Effect.scoped(Effect.flatMap(SessionStore, (store) => store.create({ header: header(id, more), events })))
const stored = Effect.map(Sessions.list({ subagents: true }), (all) => all.map(({ id }) => id).sort())
const under = (parentSession: string) => ({ origin: "subagent", parentSession })
const queued = (source: object) => [
  event(0, {
    type: "agent/inbox/spliced",
    data: { target: "next-turn", inserted: [{ id: "m", role: "user", content: [], source }], removed: [] }
  })
]
const day = 86_400_000

describe("Retention", () => {
  it.scoped("deletes old sessions of every owner, and spares what is recent, open, waiting or damaged", () => {
    const home = tempFolder({ "sessions/broken.jsonl": "{\n", "tmp/old/output-1": "", "tmp/recent/output-1": "" })
    fs.utimesSync(path.join(home, "sessions/broken.jsonl"), 1, 1)
    return Effect.gen(function* () {
      yield* say("old", "Hello.", { owner: "acme" })
      yield* write("old-child", under("old"))
      yield* write("notified", {}, queued({ kind: "plugin", plugin: "jobs" }))
      yield* write("queued", {}, queued({ kind: "user" }))
      yield* say("asking", "Refund.")
      yield* Effect.forEach(["parent", "recent", "elsewhere", "named"], (id) => say(id))
      yield* write("late-child", { ...under("parent"), createdAt: 9 * day })
      yield* Sessions.open({ id: "open" })
      yield* Effect.provide(Sessions.resume("elsewhere"), yield* Layer.build(Layer.fresh(host({ home }))))
      yield* TestClock.adjust("9 days")
      yield* say("recent")
      yield* TestClock.adjust("1 day")

      const before = yield* stored
      const options = { olderThanDays: 7, spare: Effect.succeed(["named"]) }
      expect((yield* Retention.prune({ ...options, dryRun: true })).deleted).toContain("old")
      expect(yield* stored).toEqual(before)

      const { deleted, spared } = yield* Retention.prune(options)
      expect(deleted.toSorted()).toEqual(["notified", "old", "old-child"])
      expect(Object.fromEntries(spared.map(({ id, reason }) => [id, reason]))).toEqual({
        asking: "waiting",
        queued: "waiting",
        named: "waiting",
        open: "open",
        elsewhere: "open",
        broken: "damaged"
      })
      expect(yield* stored).toEqual(before.filter((id) => !deleted.includes(id)))
      expect(fs.readdirSync(path.join(home, "tmp"))).toEqual(["recent"])
      expect(fs.readdirSync(home, { recursive: true }).filter((name) => name.includes("/old"))).toEqual([])
      expect(yield* Sessions.waiting()).toMatchObject([{ sessionId: "asking" }])
      expect((yield* Retention.prune(options)).deleted).toEqual([])
    }).pipe(Effect.provide(host({ home })))
  })

  it.effect("counts the age of a session whose request nobody answered from its expiry", () =>
    Effect.gen(function* () {
      yield* say("abandoned", "Refund.")
      const deletedAfter = (days: number) =>
        Effect.zipRight(TestClock.adjust(days * day), Retention.prune({ olderThanDays: 7 }))
      expect(yield* deletedAfter(8)).toMatchObject({ deleted: [] })
      expect(yield* deletedAfter(3)).toMatchObject({ deleted: ["abandoned"] })
    }).pipe(
      Effect.provide(
        host({ home: tempFolder(), overrides: FakeApproval.make({ outcome: "deferred", expiresIn: "3 days" }).layer })
      )
    )
  )

  it.effect("deletes an image only when every other log is known not to show it", () => {
    const home = tempFolder()
    return Effect.gen(function* () {
      const { save, read } = yield* Attachments
      const [own, shared, unsure] = yield* Effect.forEach(["a", "b", "c"], (rest) => save({ bytes: png(rest) }))
      const showing = (time: number, ...images) => [event(0, { time, data: { images } })]
      const kept = Effect.forEach([own, shared, unsure], ({ attachmentId }) => Effect.isSuccess(read(attachmentId)))
      yield* write("old", {}, showing(1, own, shared))
      yield* write("recent", {}, showing(9 * day, shared))
      yield* TestClock.adjust("10 days")
      expect(yield* Retention.prune({ olderThanDays: 7 })).toMatchObject({ deleted: ["old"], images: 1 })
      expect(yield* kept).toEqual([false, true, true])

      yield* write("older", {}, showing(1, unsure))
      put(home, { "sessions/broken.jsonl": "{\n" })
      expect(yield* Retention.prune({ olderThanDays: 7 })).toMatchObject({
        deleted: ["older"],
        imagesKept: expect.stringContaining("broken.jsonl")
      })
      expect(yield* kept).toEqual([false, true, true])
    }).pipe(Effect.provide(host({ home })))
  })

  it.scoped("as a layer, prunes again and again", () =>
    Effect.gen(function* () {
      yield* Layer.build(Retention.layer({ olderThanDays: 1 }))
      yield* say("a")
      yield* TestClock.adjust("23 hours")
      expect(yield* stored).toEqual(["a"])
      yield* TestClock.adjust("2 hours")
      expect(yield* stored).toEqual([])
    }).pipe(Effect.provide(host({})))
  )

  it.effect.each([0, -1, NaN, Infinity])("refuses %s days", (olderThanDays) =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(Retention.prune({ olderThanDays }))).message).toContain("1 or more")
    }).pipe(Effect.provide(host({})))
  )
})

describe("maxClosedSessions", () => {
  it.scoped("forgets the first closed, with its subagents, and none that is open or waits", () =>
    Effect.gen(function* () {
      yield* Sessions.open({ id: "open" })
      yield* say("asking", "Refund.")
      yield* say("a")
      yield* say("b")
      yield* write("b-child", under("b"))
      yield* say("a")
      expect(yield* stored).toEqual(["a", "asking", "b", "b-child", "open"])
      yield* say("c")
      expect(yield* stored).toEqual(["a", "asking", "c", "open"])
    }).pipe(Effect.provide(host({ maxClosedSessions: 2 })))
  )

  it.scoped.each([{ maxClosedSessions: -1 }, { maxClosedSessions: 1.5 }, { maxClosedSessions: 1, home: "home" }])(
    "refuses %o",
    (options) =>
      Effect.gen(function* () {
        expect(yield* Effect.flip(Layer.build(host(options)))).toMatchObject({ field: "maxClosedSessions" })
      })
  )
})
