import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { PlanMode, Registry, Sessions } from "../../../../src/index.js"
import { eventsOf, standing } from "../../../support/sessions.js"
import { childLogs, pay, task, world } from "./world.js"

const allow = { outcome: "allowed-once" }
const row = { approval: "ask" }
const nested = { go: task("middle"), middle: task("inner"), inner: [pay("a"), pay("b")] }

const ask = function* () {
  return (yield* (yield* Sessions.open({ id: "root" })).prompt("go")).waiting
}

it.live("a subagent's approvals, at any depth, are the root's, and each outlasts a restart", () =>
  Effect.gen(function* () {
    const heard = []
    const listen = (point) => Registry.on(point, () => Effect.sync(() => void heard.push(point)))
    const { run, paid } = world(nested, { row, parts: [standing(listen("subagent/start"), listen("subagent/end"))] })
    const answer = (given) =>
      run(function* () {
        const waiting = yield* Sessions.waiting()
        expect(waiting).toMatchObject([
          { sessionId: "root", request: { toolName: "pay", subagent: { title: "inner" } } }
        ])
        return yield* (yield* Sessions.resume("root")).answer(waiting[0].id, given)
      })
    yield* run(ask)
    expect([(yield* answer(allow)).stopReason, paid]).toEqual(["blocked", ["a"]])
    const { text } = yield* answer({ outcome: "rejected", feedback: "Too much." })
    expect(text).toMatch(/^paid a \+ .*Too much\./s)
    expect(paid).toEqual(["a"])
    expect(heard).toEqual(["subagent/start", "subagent/start", "subagent/end", "subagent/end"])
  })
)

it.live.each([
  ["the row asks", { row }, ["a", "b"]],
  ["the host asks", { subagentApproval: "ask" }, ["a", "b"]],
  ["nothing turns it on", {}, []],
  ["the row says never", { subagentApproval: "ask", row: { approval: "never" } }, []],
  ["the root's policy is never", { row, approval: "never" }, []]
])("an answerer that is at hand hears of a subagent's calls or not, when %s", ([, options, expected]) =>
  Effect.gen(function* () {
    const { run, paid, asked } = world(nested, { answer: allow, ...options })
    yield* run(ask)
    expect([paid, asked.map(({ sessionId }) => sessionId)]).toEqual([expected, expected.map(() => "root")])
  })
)

it.live.each([
  ["a Stop", (session) => session.cancel()],
  [
    "a new deny rule",
    (session) =>
      Effect.zipRight(
        session.setPermissions({ rules: { deny: ["subagent"] } }),
        session.answer(session.requests.waiting[0].id, allow)
      )
  ]
])("%s closes the turns of stored subagents that wait", ([, end]) =>
  Effect.gen(function* () {
    const { run, paid } = world(nested, { row })
    yield* run(ask)
    yield* run(function* () {
      yield* end(yield* Sessions.resume("root"))
      expect((yield* childLogs).flatMap((child) => eventsOf(child, "turn/end"))).toMatchObject(
        Array(2).fill({ reason: { kind: "aborted", cause: "parent" } })
      )
      expect([yield* (yield* Sessions).pending(), (yield* Sessions.live).length, paid]).toEqual([[], 1, []])
    })
  })
)

it.live("the call goes on though someone has loaded its subagent meanwhile", () => {
  const { run, paid } = world({ go: task("inner"), inner: pay("a") }, { row })
  return run(function* () {
    const [{ id, request }] = yield* ask()
    yield* Sessions.revive(request.subagent.sessionId)
    expect([(yield* (yield* Sessions.revive("root")).answer(id, allow)).text, paid]).toEqual(["paid a", ["a"]])
  })
})

it.live("plan mode that was turned on while a subagent's call waited holds for it", () => {
  const { run, paid } = world({ go: task("inner"), inner: pay("a") }, { row, parts: [PlanMode.plugin] })
  return run(function* () {
    const [{ id }] = yield* ask()
    const session = yield* Sessions.revive("root")
    yield* session.command("/plan")
    expect([(yield* session.answer(id, allow)).text, paid]).toEqual([expect.stringContaining("Plan mode is on"), []])
  })
})
