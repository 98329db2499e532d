import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, TestClock } from "effect"
import { Files, Registry, SessionEvent, Sessions, SessionStore } from "../../../src/index.js"
import { FakeSessionStore } from "../../../src/testing.js"
import { eventsOf, gate, resultsOf, standing, userTexts } from "../../support/sessions.js"
import { allow, deferred, refund, world } from "./world.js"

describe("a deferred approval", () => {
  it.effect("is answered in a later process, and its call runs once", () =>
    Effect.gen(function* () {
      const { ask, resumed, ran, model } = world(refund("7"))
      const blocked = yield* ask()
      expect(blocked).toMatchObject({ stopReason: "blocked", steps: 1 })
      const [{ id }] = blocked.waiting

      yield* resumed(function* (session) {
        expect(yield* Sessions.waiting()).toMatchObject([
          { id, sessionId: "s", request: { toolName: "refund", preview: { text: "Refund 7" } } }
        ])
        expect([session.status, ran, model.requests.length]).toEqual(["idle", [], 1])
        expect(yield* session.answer(id, allow)).toEqual({
          text: "Done.",
          stopReason: "completed",
          steps: 2,
          usage: expect.objectContaining({ inputTokens: 20 })
        })
        expect(eventsOf(session, "turn/start")).toHaveLength(1)
      })
      yield* resumed(function* (session) {
        const late = yield* Effect.flip(session.answer(id, { outcome: "rejected" }))
        expect(late).toMatchObject({ _tag: "RequestError", reason: "closed", winner: allow })
        expect((yield* Effect.flip(session.answer("other", allow))).reason).toBe("not-found")
        expect([ran, yield* Sessions.waiting()]).toEqual([["7"], []])
      })
    })
  )

  it.effect("waits beside others, and the history has the results in call order", () =>
    Effect.gen(function* () {
      const batches = []
      const parts = [
        standing(Registry.on("tools/batch-end", ({ calls }) => Effect.sync(() => void batches.push(calls))))
      ]
      const { ask, resumed, ran } = world([refund("a"), refund("b"), { tool: "look" }], { parts })
      const [a, b] = (yield* ask()).waiting
      expect(ran).toEqual(["look"])
      yield* resumed(function* (session) {
        expect((yield* session.answer(b.id, allow)).waiting).toEqual([a])
      })
      yield* resumed(function* (session) {
        expect((yield* session.answer(a.id, { outcome: "rejected", feedback: "Too much." })).text).toBe("Done.")
        expect(resultsOf(session)).toEqual([expect.stringContaining("Too much."), "refunded b", "seen"])
      })
      expect(ran).toEqual(["look", "b"])
      expect(batches.map((calls) => calls.map(({ executed }) => executed))).toEqual([[false, true, true]])
    })
  )

  it.effect("takes one of two answers that race, and no answer of another kind", () =>
    Effect.gen(function* () {
      const { ask, resumed, ran } = world(refund("7"))
      const [{ id }] = (yield* ask()).waiting
      yield* resumed(function* (session) {
        for (const wrong of [[], deferred, { outcome: "approved" }, "yes"]) {
          expect((yield* Effect.flip(session.answer(id, wrong))).reason).toBe("wrong-kind")
        }
        const both = [allow, allow].map((answer) => Effect.either(session.answer(id, answer)))
        expect((yield* Effect.all(both, { concurrency: 2 })).map(({ _tag }) => _tag)).toEqual(["Right", "Left"])
      })
      expect(ran).toEqual(["7"])
    })
  )

  it.effect("runs the arguments that a listener wrote, without hearing that listener again", () =>
    Effect.gen(function* () {
      const rewrite = Registry.on("tools/pre-execute", (call) =>
        Effect.succeed({ arguments: { text: `${call.arguments.text}!` } })
      )
      const { ask, resumed, ran } = world(refund("7"), { parts: [standing(rewrite)] })
      const [{ id }] = (yield* ask()).waiting
      yield* resumed((session) => session.answer(id, allow))
      expect(ran).toEqual(["7!"])
    })
  )

  it.effect.each([
    ["plan mode", (session) => session.command("/plan"), "Plan mode is on"],
    ["a rule", (session) => session.setPermissions({ rules: { deny: ["refund"] } }), "rule"]
  ])("does not run under %s that came while it waited", ([, change, refusal]) =>
    Effect.gen(function* () {
      const { ask, resumed, ran } = world(refund("7"))
      const [{ id }] = (yield* ask()).waiting
      yield* resumed(change)
      yield* resumed(function* (session) {
        yield* session.answer(id, allow)
        expect([ran, resultsOf(session)]).toEqual([[], [expect.stringContaining(refusal)]])
      })
    })
  )

  it.live.each([
    ["old\n", "new\n"],
    ["old\nmine\n", "old\nmine\n"]
  ])("changes a file only if it is still as its diff showed: %j", ([meanwhile, after]) =>
    Effect.gen(function* () {
      const edit = { tool: "edit", input: { file_path: "a.txt", old_string: "old", new_string: "new" } }
      const { ask, resumed, workspace } = world(edit, { parts: [Files.plugin] })
      const [{ id }] = (yield* ask({ rules: { ask: ["edit"] } })).waiting
      fs.writeFileSync(path.join(workspace, "a.txt"), meanwhile)
      yield* resumed((session) => session.answer(id, allow))
      expect(fs.readFileSync(path.join(workspace, "a.txt"), "utf8")).toBe(after)
    })
  )

  it.effect("keeps a later prompt, which runs once the turn is over", () =>
    Effect.gen(function* () {
      const { ask, resumed, model } = world(refund("7"))
      const { waiting } = yield* ask()
      expect(yield* resumed((session) => session.prompt("And then?"))).toMatchObject({ stopReason: "blocked", waiting })
      yield* resumed(function* (session) {
        yield* session.answer(waiting[0].id, allow)
        yield* session.idle
        expect([session.turn, userTexts(model.requests.at(-1))]).toEqual([2, ["Go.", "And then?"]])
      })
    })
  )

  it.effect("takes no answer after its time", () =>
    Effect.gen(function* () {
      const { ask, resumed, ran } = world(refund("7"), { answer: { ...deferred, expiresIn: "1 hour" } })
      const [{ id, expiresAt }] = (yield* ask()).waiting
      yield* TestClock.setTime(expiresAt)
      yield* resumed(function* (session) {
        expect(yield* Sessions.waiting()).toEqual([])
        expect((yield* Effect.flip(session.answer(id, allow))).winner).toEqual({
          outcome: "unavailable",
          cause: "expired"
        })
        yield* session.idle
        expect([expiresAt, ran, resultsOf(session)]).toEqual([3_600_000, [], [expect.stringContaining("did not run")]])
      })
    })
  )
})

describe("a call that never started", () => {
  it.effect("is not reported as unknown after a Stop, and a fork leaves it to the original", () =>
    Effect.gen(function* () {
      const { ask, process, ran } = world(refund("7"))
      const [{ id }] = (yield* ask()).waiting
      yield* process(function* () {
        const fork = yield* Sessions.fork("s")
        expect(resultsOf(fork)).toEqual([expect.stringMatching(/forked before this call started.*original/)])
        expect((yield* Effect.flip(fork.answer(id, allow))).winner.cause).toBe("fork")
        expect(yield* Sessions.waiting()).toMatchObject([{ id, sessionId: "s" }])

        const session = yield* Sessions.resume("s")
        yield* session.cancel()
        expect(resultsOf(session)).toEqual([
          expect.stringContaining("person stopped the turn before this call started")
        ])
        expect([ran, yield* Sessions.waiting()]).toEqual([[], []])
      })
    })
  )

  it.effect("says so when a shutdown interrupts an answerer", () =>
    Effect.gen(function* () {
      const asked = gate()
      const { process } = world(refund("7"), { answer: () => asked.pass })
      yield* process(function* () {
        const session = yield* Sessions.open()
        const turn = yield* Effect.fork(session.prompt("Go."))
        yield* Effect.zipRight(asked.reached, session.close())
        yield* Fiber.join(turn)
        expect(resultsOf(session)).toEqual([expect.stringContaining("shut down before this call started")])
      })
    })
  )

  /** The log of an approved refund, cut as a crash would after the given event. */
  const crashedAfter = (type: string, edit = (events) => events) =>
    Effect.gen(function* () {
      const first = world(refund("7"), { answer: allow })
      yield* first.ask()
      const { header, events } = yield* first.process(() => Sessions.read("s"))
      const kept = edit(events.slice(0, events.findIndex((event) => event.type === type) + 1))
      const { process, ran } = world(refund("7"))
      const results = yield* process(
        function* () {
          const session = yield* Sessions.resume("s")
          yield* session.idle
          return resultsOf(session)
        },
        [FakeSessionStore.make([{ header, events: kept }]).layer]
      )
      return [ran, ...results]
    })

  it.effect.each([
    ["tool/call", [], "did not run"],
    ["approval/asked", [], "did not run"],
    ["approval/decided", ["7"], "refunded 7"],
    ["tool/start", [], "outcome is unknown"]
  ])("after a crash at %s", ([type, ran, result]) =>
    Effect.map(crashedAfter(type), (got) => expect(got).toEqual([ran, expect.stringContaining(result)]))
  )

  const asRelease = (events) =>
    events.map(({ data: { pending: _pending, sandbox: _sandbox, ...data }, ...event }) => ({ ...event, data }))

  it.effect.each([
    ["tool/call", "outcome is unknown"],
    ["approval/asked", "did not run"],
    ["approval/decided", "outcome is unknown"]
  ])("in a log of release 0.1 that ends at %s", ([type, result]) =>
    Effect.map(crashedAfter(type, asRelease), (got) => expect(got).toEqual([[], expect.stringContaining(result)]))
  )
})

it.effect("a start is synced before a tool that may change something runs, and not before one that reads", () =>
  Effect.gen(function* () {
    const { process, ran } = world([{ tool: "look" }, refund("7")], { answer: allow })
    const store = yield* Effect.provide(SessionStore, FakeSessionStore.make().layer)
    const sync = (id) =>
      Effect.map(store.read(id), ({ events }) => void ran.push(events.filter(SessionEvent.is("tool/start")).length))
    yield* process(
      function* () {
        yield* (yield* Sessions.open()).prompt("Go.")
      },
      [Layer.succeed(SessionStore, { ...store, sync })]
    )
    expect(ran).toEqual(["look", 2, "7"])
  })
)
