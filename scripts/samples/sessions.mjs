// Plays sessions that between them log every type of event, and every way for a turn to end.
import * as fs from "node:fs"
import * as path from "node:path"
import { Effect, Fiber, Schedule } from "effect"
import { DynamicRunner } from "../../dist/dynamic.js"
import { ModelError, Sessions } from "../../dist/index.js"
import { FakeApproval, FakeHookRunner, ScriptedModel } from "../../dist/testing.js"
import { sampleHost, Tenant } from "./describe.mjs"

const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
const usage = { inputTokens: 120, outputTokens: 30, cacheReadTokens: 100, cacheWriteTokens: 10 }
const call = (tool, input) => ({ tool, input })
const plugin = { pluginId: "hello-1" }

/** A console whose person refuses the first client half that they are asked about. */
const refuseClientHalf = (session) =>
  Effect.gen(function* () {
    const runner = yield* DynamicRunner
    yield* runner.attachConsole()
    const plugins = yield* runner.pluginsOf(session)
    yield* runner.requests.pipe(
      Effect.repeat({ until: (requests) => requests.length > 0, schedule: Schedule.spaced(10) }),
      Effect.zipRight(runner.requests),
      Effect.flatMap(([{ requestId }]) => plugins.answer(requestId, { outcome: "rejected" })),
      Effect.forkScoped
    )
  })

export const recordSessions = (root) => {
  const replies = []
  const play = (reply) => (typeof reply === "function" ? reply() : reply)
  const model = ScriptedModel.make(() => play(replies.shift()), { name: "openai-compatible/scripted" })
  const turn = (session, prompt, ...script) =>
    Effect.suspend(() => (replies.push(...script), Effect.either(session.prompt(prompt))))
  const person = FakeApproval.make(({ toolName, arguments: { title } }) =>
    title === "Draft"
      ? { outcome: "rejected", feedback: "Not a draft." }
      : { outcome: "allowed-once", grant: toolName === "publish" }
  )

  const whole = Effect.gen(function* () {
    const session = yield* Sessions.open({ id: "whole", preset: "base", rules: { deny: ["bash(git push*)"] } })
    yield* session.recompose("writer")
    yield* session.command("/plan")
    yield* session.command("/plan off")
    const thought = { type: "reasoning", text: "It is a dot.", providerMetadata: { anthropic: { signature: "c2ln" } } }
    const image = { text: "Décris ça 🙂", images: [{ bytes: Buffer.from(png, "base64"), name: "dot.png" }] }
    const seen = { content: [thought, { type: "text", text: "A dot. ".repeat(200) }], finish: "stop", usage }
    yield* turn(session, image, seen)
    yield* turn(
      session,
      "Publish the notes.",
      call("skill", { name: "style" }),
      call("todo_write", { todos: [{ content: "Publish", status: "in_progress" }] }),
      [call("publish", { title: "Draft" }), call("publish", "{broken")],
      call("publish", { title: "1.0" }),
      call("subagent", { description: "Proofread", prompt: "Proofread the notes." }),
      "No faults.",
      "Published."
    )
    yield* Sessions.fork("whole", { id: "fork", title: "A fork", permission: "read-only", network: "off" })
    yield* refuseClientHalf(session)
    const code = { host: "return () => {}", client: "return () => {}" }
    const define = { plugin: { kind: "new", idPrefix: "hello" }, name: "Hello", purpose: "Does nothing." }
    yield* turn(
      session,
      "Try a plugin.",
      call("cordis_define", { ...define, code: { host: code.host } }),
      call("cordis_run", { ...plugin, packageId: "pkg-1", mode: "run" }),
      call("cordis_stop", plugin),
      call("cordis_define", { ...define, plugin: { kind: "existing", ...plugin }, code }),
      call("cordis_run", { ...plugin, packageId: "pkg-2", mode: "update" }),
      call("cordis_undefine", plugin),
      "Tried."
    )
    replies.push("The notes for 1.0 were published.")
    yield* session.command("/compact")
    yield* session.setModel("ollama/small")
    yield* session.callTool("publish", { title: "1.0.1" }, { caller: "sample" })
    yield* session.inject("This waits for the next step.")
  })

  const endings = Effect.gen(function* () {
    const limits = { maxSteps: 2, tokenBudget: 1000 }
    const session = yield* Effect.provideService(Sessions.open({ id: "endings", preset: "base", limits }), Tenant, "a")
    const todo = call("todo_write", { todos: [] })
    const block = { type: "tool-call", id: "", name: todo.tool, arguments: '{"todos":[]}' }
    yield* turn(session, "Steps.", todo, todo)
    yield* turn(session, "Length.", { content: [{ type: "text", text: "Cut" }], finish: "length", usage })
    yield* turn(session, "Budget.", { content: [block], finish: "stop", usage: { ...usage, inputTokens: 5000 } })
    yield* turn(session, "Error.", () => new ModelError({ reason: "no-credit", model: "m", message: "No credit." }))
    yield* turn(session, "Blocked.", () => Effect.as(session.stopTurn("Enough."), todo))
    const asked = yield* Effect.makeLatch()
    const running = yield* Effect.fork(turn(session, "Aborted.", () => Effect.zipRight(asked.open, Effect.never)))
    yield* Effect.zipRight(asked.await, session.cancel())
    yield* Fiber.join(running)
  })

  const undone = Effect.gen(function* () {
    const session = yield* Sessions.open({ id: "undone", preset: "writer", sandbox: "danger-full-access" })
    yield* turn(session, "Write notes.", call("write", { file_path: "notes.md", content: "Notes\n" }), "Written.")
    yield* session.command("/undo")
  })

  /** A log as a crash leaves it: after a `tool/call`, with a torn last line. */
  const crash = (id) =>
    Effect.gen(function* () {
      const open = Sessions.open({ id, preset: "base" })
      yield* Effect.scoped(Effect.flatMap(open, (s) => turn(s, "Plan.", call("todo_write", { todos: [] }), "Done.")))
      const file = path.join(root, "home/sessions", `${id}.jsonl`)
      const text = fs.readFileSync(file, "utf8")
      fs.writeFileSync(file, text.slice(0, text.indexOf("\n", text.indexOf('"tool/call"')) + 12))
    })

  const overrides = [model.layer, person.layer, FakeHookRunner.make().layer]
  return Effect.all([whole, endings, undone, crash("crashed"), crash("recovered"), Sessions.resume("recovered")]).pipe(
    Effect.scoped,
    Effect.provide(sampleHost(root, overrides))
  )
}
