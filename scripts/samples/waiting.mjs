// Plays sessions that are left with work still to do: an open request, a turn between two steps, a queue.
import * as fs from "node:fs"
import * as path from "node:path"
import { Effect } from "effect"
import { Sessions } from "../../dist/index.js"
import { FakeApproval, FakeHookRunner, FakeQuestions, ScriptedModel } from "../../dist/testing.js"
import { sampleHost } from "./describe.mjs"

const deferred = { outcome: "deferred" }
const todo = { tool: "todo_write", input: { todos: [] } }

export const recordWaiting = (root) => {
  const replies = []
  const play = (reply) => (typeof reply === "function" ? reply() : reply)
  const model = ScriptedModel.make(() => play(replies.shift()), { name: "openai-compatible/scripted" })

  const waiting = Effect.gen(function* () {
    const session = yield* Sessions.open({ id: "waiting", preset: "writer", answerTimeout: "1 hour" })
    const questions = [{ id: "version", question: "Which version?", options: [{ label: "2.0" }] }]
    replies.push({ tool: "ask_user_question", input: { questions } }, { tool: "publish", input: { title: "2.0" } })
    const [{ id }] = (yield* session.prompt("Publish the notes.")).waiting
    yield* session.answer(id, [{ id: "version", selected: ["2.0"] }])
    yield* session.stopTurn("That is enough.")
    yield* session.followup("This waits for the next turn.", { messageId: "queued" })
  })

  const paused = Effect.gen(function* () {
    const session = yield* Sessions.open({ id: "paused", preset: "base" })
    replies.push(() => Effect.as(session.drain(0), todo))
    yield* session.followup("Plan.")
    while (!session.log.some(({ type }) => type === "turn/paused")) yield* Effect.sleep(10)
  })

  const abandoned = Effect.gen(function* () {
    const asked = yield* Effect.makeLatch()
    const session = yield* Sessions.open({ id: "abandoned", preset: "base" })
    replies.push(() => Effect.zipRight(asked.open, Effect.never))
    yield* session.followup("Plan.", { promised: true })
    yield* Effect.zipRight(asked.await, session.close())
    yield* (yield* Sessions.resume("abandoned")).cancel()
  })

  const moved = Effect.gen(function* () {
    const workspace = path.join(root, "earlier")
    fs.mkdirSync(workspace)
    yield* Effect.scoped(Sessions.open({ id: "moved", preset: "base", workspace, owner: "north" }))
    fs.rmdirSync(workspace)
    yield* Sessions.resume("moved", { movedTo: path.join(root, "workspace") })
  })

  const overrides = [model, FakeApproval.make(deferred), FakeQuestions.make(deferred), FakeHookRunner.make()]
  return Effect.all([waiting, paused, abandoned, moved]).pipe(
    Effect.scoped,
    Effect.provide(
      sampleHost(
        root,
        overrides.map(({ layer }) => layer)
      )
    )
  )
}
