import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Jobs, JobTools, ModelError, Registry, Sessions, SubagentControl } from "../../../../src/index.js"
import { afterBackground } from "../../../../src/layers/shared/background/afterBackground.js"
import { tempFolder } from "../../../support/files.js"
import { eventsOf, gate, resultsOf, standing, toolOf } from "../../../support/sessions.js"
import { until } from "../../../support/tools.js"
import { childLogs, pay, task, textsOf, world } from "./world.js"

const background = { run_in_background: true }
const control = [SubagentControl.plugin, SubagentControl.listPlugin]
const continuable = { row: { backgroundMode: "continuable", wake: true }, parts: control }
const modes = [
  ["one-shot", { row: { wake: true } }],
  ["continuable", continuable]
]
const open = Sessions.open({ id: "root" })
const resume = Sessions.resume("root")
const queued = (session) => textsOf(session.queue.messages.map(({ message }) => message))
const noticesOf = ({ history }) => textsOf(history.filter(({ source }) => source?.subagent ?? source?.job))
const call = (session, name, args = {}) =>
  Effect.map(session.callTool(name, args, { caller: "test" }), (outcome) => textsOf([outcome])[0])
const childOf = (session) => eventsOf(session, "subagent/asked")[0].sessionId
const jobTool = (work) =>
  toolOf("work", () =>
    Effect.flatMap(Jobs, (jobs) =>
      jobs.start({ kind: "work", label: "toil", run: () => Effect.as(work, { status: "completed" }) })
    )
  )

it.live.each([
  ["the row says so", { row: { wake: true } }, 2],
  ["the host says so", { wake: true }, 2],
  ["the jobs' row says so", { parts: [JobTools.plugin.with({ wake: true })] }, 2],
  ["nothing says so, but only queues", {}, 1]
])("a subagent's answer wakes its idle session when %s", ([, options, turns]) => {
  const { pass, open: finish } = gate()
  const { run } = world({ go: task("slow", background), slow: () => Effect.as(pass, "Found it.") }, options)
  return run(function* () {
    const session = yield* open
    yield* session.prompt("go")
    yield* finish
    yield* until(() => !session.held)
    yield* session.idle
    expect([session.turn, [...noticesOf(session), ...queued(session)]]).toEqual([
      turns,
      [expect.stringMatching(/subagent-1 \(slow\) has ended: completed.*Found it\./s)]
    ])
  })
})

it.live("a job that ends as the turn does is followed by another turn", () => {
  const { pass, open: finish } = gate()
  let session
  const late = Registry.on("agent/turn-end", () =>
    Effect.zipRight(
      finish,
      until(() => !session.held)
    ).pipe(Effect.asVoid)
  )
  return world({ go: { tool: "work" } }, { wake: true, parts: [jobTool(pass), standing(late)] }).run(function* () {
    session = yield* open
    yield* session.prompt("go")
    yield* until(() => noticesOf(session).length === 1)
    expect(session.turn).toBe(2)
  })
})

it.live("a Stop loses no answer, and starts no turn for one that it found queued", () => {
  const [child, parent] = [gate(), gate()]
  const plays = {
    go: task("slow", background),
    slow: () => Effect.as(child.pass, "Found it."),
    next: () => parent.pass
  }
  return world(plays, { wake: true }).run(function* () {
    const session = yield* open
    yield* session.prompt("go")
    yield* session.followup("next")
    yield* Effect.all([parent.reached, child.open, until(() => !session.held)])
    expect((yield* session.cancel()).dropped).toEqual([])
    yield* session.idle
    expect([session.turn, queued(session)]).toEqual([2, [expect.stringContaining("Found it.")]])
  })
})

it.live("an answer that job_output waited for gets no notice, now or after a restart", () =>
  Effect.gen(function* () {
    const { pass, open: finish } = gate()
    const { run } = world({ go: task("slow", background), slow: () => Effect.as(pass, "Found it.") }, { wake: true })
    yield* run(function* () {
      const session = yield* open
      yield* session.prompt("go")
      const reading = yield* Effect.fork(call(session, "job_output", { job_id: "subagent-1", wait: true }))
      yield* until(() => eventsOf(session, "tool/start").length === 2)
      yield* Effect.zipRight(session.flush, finish)
      expect(yield* Fiber.join(reading)).toContain("Found it.")
    })
    yield* run(function* () {
      const session = yield* resume
      expect([session.turn, queued(session)]).toEqual([1, []])
    })
  })
)

it.live.each(modes)("a caller can wait for %s subagents, and for theirs", ([, options]) => {
  const later = (text) => () => Effect.delay(Effect.succeed(text), 20)
  const plays = {
    go: [task("middle", background), task("front", { run_in_background: false })],
    middle: task("inner", background),
    front: task("side", background),
    inner: later("Gold."),
    side: later("Silver.")
  }
  return world(plays, options).run(function* () {
    const session = yield* open
    yield* session.prompt("go")
    expect((yield* afterBackground(session)).stopReason).toBe("completed")
    expect([noticesOf(session), resultsOf(session)[1]]).toEqual([
      [expect.stringContaining("Gold.")],
      expect.stringContaining("Silver.")
    ])
    yield* until(() => !session.held)
    expect(yield* Sessions.live).toHaveLength(1)
  })
})

it.live("the wait fails as the turn that an answer started does", () => {
  const { pass, open: finish } = gate()
  const notice = () => Effect.fail(new ModelError({ reason: "no-credit", model: "m", message: "No credit." }))
  return world({ go: task("slow", background), slow: () => Effect.as(pass, "x"), notice }, { wake: true }).run(
    function* () {
      const session = yield* open
      yield* session.prompt("go")
      const [error] = yield* Effect.all([Effect.flip(afterBackground(session)), finish], { concurrency: 2 })
      expect(error.message).toBe("No credit.")
    }
  )
})

it.live("a model that answers each notice with more background work is stopped", () => {
  let session
  const again = task("slow", background)
  const slow = () => Effect.as(session.idle, "Done.")
  return world({ go: again, notice: again, slow }, { wake: true }).run(function* () {
    session = yield* open
    yield* session.prompt("go")
    expect(yield* afterBackground(session)).toMatchObject({ stopReason: "blocked", stopMessage: /20 turns in a row/ })
    expect([session.turn, queued(session).length]).toEqual([20, 1])
  })
})

it.live.each(modes)("a shutdown names a %s subagent and a job, and the model is told once", ([, options]) =>
  Effect.gen(function* () {
    const { pass, reached } = gate()
    const warnings = []
    const { run } = world(
      { go: [task("slow", background), { tool: "work" }], slow: () => pass },
      { ...options, parts: [jobTool(Effect.never)], onNotice: ({ text }) => Effect.sync(() => warnings.push(text)) }
    )
    yield* run(function* () {
      yield* (yield* open).prompt("go")
      yield* reached
    })
    const look = run(function* () {
      const session = yield* resume
      expect([session.status, session.turn, ...queued(session)]).toEqual([
        "idle",
        1,
        expect.stringMatching(/\(slow\) has ended.*did not finish.*shut down/s),
        expect.stringMatching(/work-\d \(toil\) did not outlast/)
      ])
    })
    yield* Effect.repeatN(look, 1)
    expect(warnings).toEqual([expect.stringContaining("(slow) was ended"), expect.stringContaining("(toil) was still")])
  })
)

it.live("wherever a crash cuts the parent's log, it gets the answer once", () =>
  Effect.gen(function* () {
    const { run, home } = world({ go: task("quick"), quick: "Found it." }, continuable)
    const log = yield* run(function* () {
      const session = yield* open
      yield* session.prompt("go")
      yield* afterBackground(session)
      return session.log
    })
    const lines = fs.readFileSync(path.join(home, "sessions/root.jsonl"), "utf8").split("\n")
    for (let seq = log.findIndex(({ type }) => type === "subagent/asked"); seq < log.length; seq++) {
      const copy = tempFolder()
      fs.cpSync(home, copy, { recursive: true })
      fs.writeFileSync(path.join(copy, "sessions/root.jsonl"), `${lines.slice(0, seq + 2).join("\n")}\n`)
      const look = function* () {
        const session = yield* resume
        yield* session.prompt("next")
        expect(noticesOf(session), `cut after ${log[seq].type}`).toEqual([expect.stringContaining("Found it.")])
      }
      yield* run(look, { home: copy })
    }
  })
)

it.live.each(modes)(
  "a %s subagent's approval outlasts a restart, and its answer then wakes the parent",
  ([, { row }]) =>
    Effect.gen(function* () {
      const plays = { go: task("buy", background), buy: pay("a") }
      const { run, paid } = world(plays, { row: { ...row, approval: "ask" } })
      const { waiting } = yield* run(function* () {
        const session = yield* open
        yield* session.prompt("go")
        return yield* afterBackground(session)
      })
      yield* run(function* () {
        expect((yield* Sessions.waiting()).map(({ id }) => id)).toEqual([waiting[0].id])
        yield* (yield* Sessions.revive(waiting[0].sessionId)).answer(waiting[0].id, { outcome: "allowed-once" })
        expect([(yield* afterBackground(yield* Sessions.revive("root"))).text, paid]).toEqual([
          expect.stringContaining("paid a"),
          ["a"]
        ])
      })
    })
)

it.live("a continuable subagent remembers its work after a restart, and is its parent's alone", () =>
  Effect.gen(function* () {
    const recall = ({ messages }) => `I said: ${textsOf(messages.filter(({ role }) => role === "assistant"))}`
    const { run } = world({ go: task("first"), first: "One.", second: recall }, continuable)
    const id = yield* run(function* () {
      const session = yield* open
      yield* session.prompt("go")
      yield* afterBackground(session)
      return childOf(session)
    })
    yield* run(function* () {
      const session = yield* resume
      expect(yield* call(session, "list_agents")).toBe(`${id} [ready] — first`)
      expect(yield* call(session, "send_message", { subagent_id: id, message: " " })).toContain("is empty")
      expect(yield* call(session, "interrupt_agent", { agent_id: id })).toContain("no turn to stop")
      yield* call(session, "send_message", { agent_id: id, message: "second" })
      expect((yield* afterBackground(session)).text).toMatch(/I said: One\.$/)
      for (const other of [yield* Sessions.open(), yield* Sessions.fork("root")]) {
        expect(yield* call(other, "send_message", { subagent_id: id, message: "hi" })).toContain("Yours: none")
        expect(yield* call(other, "interrupt_agent", { agent_id: id })).toContain("Yours: none")
      }
    })
  })
)

it.live("a call that is held to read-only cannot give work to a subagent that may write", () => {
  const narrow = Registry.on("tools/pre-execute", ({ name }) =>
    Effect.succeed(name === "send_message" ? { sandbox: "read-only" } : undefined)
  )
  const options = { ...continuable, parts: [...control, standing(narrow)] }
  return world({ go: task("first") }, options).run(function* () {
    const session = yield* open
    yield* session.prompt("go")
    yield* afterBackground(session)
    const sent = yield* call(session, "send_message", { subagent_id: childOf(session), message: "Write." })
    expect([sent, (yield* afterBackground(session)).stopReason]).toEqual([
      expect.stringContaining("held to"),
      "completed"
    ])
  })
})

it.live("interrupt_agent stops a descendant's turn, and leaves a queue", () => {
  const [middle, inner] = [gate(), gate()]
  const plays = {
    go: task("middle"),
    middle: [task("inner"), { tool: "hang" }],
    inner: () => inner.pass,
    more: "Did more."
  }
  const parts = [...control, toolOf("hang", () => middle.pass)]
  return world(plays, { row: { backgroundMode: "continuable" }, parts }).run(function* () {
    const session = yield* open
    yield* session.prompt("go")
    yield* Effect.all([middle.reached, inner.reached])
    const listed = yield* call(session, "list_agents", { scope: "descendants" })
    const [, id, innerId] = /^(\S+) \[running\] — middle\n {2}(\S+) \[running\] — inner$/.exec(listed)
    yield* call(session, "send_message", { subagent_id: id, message: "more" })
    for (const agent_id of [innerId, id])
      expect(yield* call(session, "interrupt_agent", { agent_id })).toContain("Stopped")
    yield* afterBackground(session)
    expect(queued(session)).toEqual([expect.stringContaining("aborted"), expect.stringContaining("Did more.")])
    expect((yield* childLogs).flatMap((child) => eventsOf(child, "turn/end"))).toHaveLength(3)
  })
})

it.live("a new job's id is none that a log of release 0.1 names", () => {
  const { run, home } = world({ go: { tool: "work" } }, { parts: [jobTool(Effect.void)] })
  const file = path.join(home, "sessions/root.jsonl")
  const work = (opening) =>
    run(function* () {
      const session = yield* opening
      yield* session.prompt("go")
      yield* until(() => !session.held)
      return JSON.parse(resultsOf(session).at(-1)).id
    })
  return Effect.gen(function* () {
    const first = yield* work(open)
    const asRelease = fs.readFileSync(file, "utf8").replaceAll(',"pending":true', "").replaceAll('"job/', '"other/')
    fs.writeFileSync(file, asRelease)
    expect(new Set([first, yield* work(resume), yield* work(resume)]).size).toBe(3)
  })
})
