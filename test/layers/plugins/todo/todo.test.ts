import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { todosOf, TodoTool } from "../../../../src/index.js"
import { agentWorld } from "../../../support/agent.js"

const list = (...statuses: Array<string>) => ({
  todos: statuses.map((status, n) => ({ content: `step ${n}`, status }))
})

it.scoped("replaces the list with each call, and keeps it when a call is refused", () =>
  Effect.gen(function* () {
    const { call, session } = yield* agentWorld([TodoTool.plugin])
    yield* call("todo_write", list("pending", "pending", "pending"))
    expect(yield* call("todo_write", list("completed", "in_progress"))).toBe(
      "Saved: 1 completed, 1 in progress, 0 pending."
    )
    expect(yield* call("todo_write", list("in_progress", "in_progress"))).toContain("Only one item")
    expect(yield* call("todo_write", list("done"))).toContain('"completed"')
    expect(yield* call("todo_write", { todos: [{ content: " ", status: "pending" }] })).toContain("blank")
    expect(todosOf(session.log)).toEqual(list("completed", "in_progress").todos)
  })
)

it.scoped("allows several items in progress when told to", () =>
  Effect.gen(function* () {
    const { call } = yield* agentWorld([TodoTool.plugin.with({ allowParallelInProgress: true })])
    expect(yield* call("todo_write", list("in_progress", "in_progress"))).toContain("2 in progress")
  })
)
