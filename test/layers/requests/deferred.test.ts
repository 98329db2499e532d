import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Schema, TestClock } from "effect"
import {
  AskUser,
  Files,
  Host,
  PlanMode,
  Preset,
  Questions,
  Registry,
  SessionEvent,
  Sessions,
  SessionStore,
  Tool
} from "../../../src/index.js"
import { FakeApproval, FakeQuestions, FakeSessionStore, ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf, gate, resultsOf, standing, toolOf, userTexts } from "../../support/sessions.js"

const allow = { outcome: "allowed-once" } as const
const deferred = { outcome: "deferred" } as const
const refund = (text: string) => ({ tool: "refund", input: { text } })

/** Each call of `process` is a new host on the same home. The model makes `calls` once, and then says "Done.". */
const world = (calls, { parts = [], answer = deferred, options = {} } = {}) => {
  const [home, workspace] = [tempFolder(), tempFolder({ "a.txt": "old\n" })]
  const ran: Array<string> = []
  const tools = [
    toolOf("refund", (text) => Effect.sync(() => (ran.push(text), `refunded ${text}`)), {
      access: "external",
      concurrencySafe: true,
      preview: ({ text }) => Effect.succeed({ kind: "text", text: `Refund ${text}` })
    }),
    toolOf("look", () => Effect.sync(() => (ran.push("look"), "seen")), { access: "read", concurrencySafe: true })
  ]
  const model = ScriptedModel.make(({ messages }) => (messages.some(({ role }) => role === "tool") ? "Done." : calls))
  const process = (body, overrides = []) =>
    Effect.gen(function* () {
      return yield* body()
    }).pipe(
      Effect.scoped,
      Effect.provide(
        Host.layer({
          home,
          workspace,
          model,
          presets: [Preset.make("p", [...tools, AskUser.plugin, PlanMode.plugin, ...parts])],
          overrides: [FakeApproval.make(answer).layer, FakeQuestions.make(deferred).layer, ...overrides],
          ...options
        })
      )
    )
  const ask = (open = {}) =>
    process(function* () {
      return yield* (yield* Sessions.open({ id: "s", ...open })).prompt("Go.")
    })
  const resumed = (body) =>
    process(function* () {
      return yield* body(yield* Sessions.resume("s"))
    })
  return { home, workspace, ran, model, process, ask, resumed }
}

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

describe("deferred questions", () => {
  it.effect("are answered in a later process", () =>
    Effect.gen(function* () {
      const questions = [{ id: "q", question: "Which?", options: [{ label: "A" }] }]
      const { ask, resumed } = world({ tool: "ask_user_question", input: { questions } })
      const [{ id, kind }] = (yield* ask()).waiting
      yield* resumed(function* (session) {
        yield* session.answer(id, [{ id: "q", selected: ["A", "not on offer"] }])
        expect([kind, resultsOf(session)]).toEqual(["questions", ['{"answers":[{"id":"q","selected":["A"]}]}']])
      })
    })
  )

  it.effect("end plan mode, when they are a plan's review", () =>
    Effect.gen(function* () {
      const { process, resumed } = world({ tool: "exit_plan_mode", input: { plan: "# Plan" } })
      const { turn } = yield* process(function* () {
        return yield* (yield* Sessions.open({ id: "s" })).command("/plan it")
      })
      yield* resumed(function* (session) {
        yield* session.answer(turn.waiting[0].id, [{ id: "plan", selected: ["Accept"] }])
        expect(eventsOf(session, "plan/mode").at(-1)).toMatchObject({ active: false })
      })
    })
  )

  const twice = (resumable: boolean) =>
    Tool.make("twice", {
      description: "Asks twice.",
      parameters: Schema.Struct({}),
      resumable,
      execute: () =>
        Effect.forEach(["First?", "Second?"], (question) =>
          Effect.flatMap(Questions, ({ ask }) => Effect.map(ask([{ id: "q", question }]), ([{ custom }]) => custom))
        )
    })

  it.effect("are each asked once by a resumable tool that asks twice", () =>
    Effect.gen(function* () {
      const { ask, resumed } = world({ tool: "twice" }, { parts: [twice(true)] })
      const say = ({ waiting }, custom) =>
        resumed((session) => session.answer(waiting[0].id, [{ id: "q", selected: [], custom }]))
      const second = yield* say(yield* ask(), "one")
      expect(second.waiting).toMatchObject([{ questions: [{ question: "Second?" }] }])
      yield* say(second, "two")
      yield* resumed((session) => Effect.sync(() => expect(resultsOf(session)).toEqual(['["one","two"]'])))
    })
  )

  it.effect("are closed with the reason if their tool cannot outlast its process", () =>
    Effect.gen(function* () {
      const { ask, resumed } = world({ tool: "twice" }, { parts: [twice(false)] })
      expect((yield* ask()).stopReason).toBe("completed")
      yield* resumed((session) =>
        Effect.sync(() => {
          expect(resultsOf(session)).toEqual([expect.stringContaining("ends with its process")])
          expect(eventsOf(session, "request/closed")).toMatchObject([{ resolution: { cause: "not-deferrable" } }])
        })
      )
    })
  )
})

describe("the index", () => {
  const listed = ({ process }, overrides = []) =>
    Effect.map(
      process(() => Sessions.waiting(), overrides),
      (all) => all.map(({ sessionId }) => sessionId)
    )

  it.live("is made anew when it is missing or damaged, and follows logs that came or went behind its back", () =>
    Effect.gen(function* () {
      const made = world(refund("7"))
      const [index, sessions] = ["index", "sessions"].map((name) => path.join(made.home, name))
      yield* made.ask()
      expect(yield* listed(made)).toEqual(["s"])
      fs.rmSync(index, { recursive: true })
      expect(yield* listed(made)).toEqual(["s"])
      for (const name of fs.readdirSync(index)) fs.writeFileSync(path.join(index, name), "not a database".repeat(999))
      expect(yield* listed(made)).toEqual(["s"])

      const log = fs.readFileSync(path.join(sessions, "s.jsonl"), "utf8")
      fs.writeFileSync(path.join(sessions, "t.jsonl"), log.replace('"id":"s"', '"id":"t"').trimEnd())
      fs.writeFileSync(path.join(sessions, "broken.jsonl"), "{\n")
      fs.rmSync(path.join(sessions, "s.jsonl"))
      expect(yield* listed(made)).toEqual(["t"])
    })
  )

  it.live("shows one process what another does", () =>
    Effect.gen(function* () {
      const { process, ask, resumed, home } = world(refund("7"))
      fs.mkdirSync(path.join(home, "sessions"))
      yield* process(function* () {
        expect(yield* Sessions.waiting()).toEqual([])
        const { waiting } = yield* ask()
        expect(yield* Sessions.waiting()).toEqual(JSON.parse(JSON.stringify(waiting)))
        yield* resumed((session) => session.answer(waiting[0].id, allow))
        expect(yield* Sessions.waiting()).toEqual([])
      })
    })
  )

  it.effect("is not needed: a store of the program's own is read instead", () =>
    Effect.gen(function* () {
      const { pending: _pending, ...own } = yield* Effect.provide(SessionStore, FakeSessionStore.make().layer)
      const made = world(refund("7"))
      const overrides = [Layer.succeed(SessionStore, own)]
      yield* made.process(function* () {
        yield* (yield* Sessions.open({ id: "s" })).prompt("Go.")
      }, overrides)
      expect(yield* listed(made, overrides)).toEqual(["s"])
    })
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
