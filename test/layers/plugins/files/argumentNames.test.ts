import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Host, Plugin, Registry, SessionEvent, Sessions, todosOf, Tool } from "../../../../src/index.js"
import * as Editor from "../../../../src/layers/plugins/files/Editor.js"
import { FakeShell, ScriptedModel } from "../../../../src/testing.js"
import { tempFolder } from "../../../support/files.js"
import { openTools, standardTools } from "../../../support/tools.js"

const shipped = (preset: string) =>
  Effect.gen(function* () {
    const options = { workspace: tempFolder(), model: ScriptedModel.make(), overrides: FakeShell.make().layer }
    return yield* Effect.provide(Sessions.open({ preset }), yield* Layer.build(Host.layer(options)))
  })

it.scopedLive.each(["standard", "minimal", "cordis"])("no tool of %s ignores an argument", (preset) =>
  Effect.gen(function* () {
    const session = yield* shipped(preset)
    expect(session.tools.length).toBeGreaterThan(1)
    for (const { name } of session.tools) {
      const { content } = yield* session.callTool(name, { surprise: 1 }, { caller: "test" })
      expect([name, content[0].text]).toEqual([name, expect.stringContaining("surprise: is unexpected")])
    }
  })
)

it.scopedLive("an unknown argument is refused with the right name, and nothing runs", () =>
  Effect.gen(function* () {
    const workspace = tempFolder({ "dist/a": "", "pkg/dist/a": "" })
    const { call, bash } = yield* openTools(workspace, { tools: [...standardTools, Editor.plugin] })
    expect((yield* bash("rm -rf dist", { cwd: "pkg" })).text).toContain("cwd: is not an argument. Use workdir.")
    expect((yield* bash("rm -rf dist", { timeout: 1, timeoutMs: 2 })).text).toContain("Give only timeoutMs")
    expect((yield* call("bash", JSON.parse('{"command":"rm -rf dist","__proto__":1}'))).isError).toBe(true)
    expect((yield* call("read", { path: "dist/a" })).text).toContain("Use file_path.")
    expect((yield* call("glob", { pattern: "*", depth: 1 })).text).toMatch(/depth: is unexpected.*"pattern" \| "path"/)
    const misuse = { command: "str_replace", path: "dist/a", old_str: "a", view_range: [1, 2] }
    expect((yield* call("str_replace_editor", misuse)).text).toContain("str_replace does not take view_range")
    yield* bash("rm -rf dist", { workdir: "pkg", cwd: null })
    expect(["dist", "pkg/dist"].map((name) => fs.existsSync(`${workspace}/${name}`))).toEqual([true, false])
    expect((yield* bash("true", { run_in_background: true, timeout: 5 })).text).toContain("timeoutMs does not apply")
  })
)

it.scopedLive("Claude Code's names are renamed before listeners, rules and the person see the call", () =>
  Effect.gen(function* () {
    const heard = []
    const listen = Registry.on("tools/pre-execute", (call) => Effect.sync(() => void heard.push(call.arguments)))
    const tools = [...standardTools, Editor.plugin, Plugin.make({ name: "ear", standing: Layer.scopedDiscard(listen) })]
    const rules = { deny: ["str_replace_editor(locked)", "read(secret)"] }
    const options = { tools, rules, sandbox: "workspace-write", overrides: FakeShell.make().layer }
    const { call, bash, session, asked } = yield* openTools(tempFolder({ secret: "s" }), options)

    yield* bash("ls", { timeout: 5000 })
    expect(heard).toEqual([{ command: "ls", timeoutMs: 5000 }])
    expect(session.log.find(SessionEvent.is("tool/rewritten")).data.arguments).toEqual(heard[0])
    yield* bash("ls", { dangerouslyDisableSandbox: true, description: "To look" })
    expect(asked).toMatchObject([{ escalation: { mode: "danger-full-access", justification: "To look" } }])
    for (const input of [
      { command: "create", file_path: "locked", file_text: "" },
      { command: "view", file_path: "secret" }
    ]) {
      expect((yield* call("str_replace_editor", input)).error.code).toBe("DENIED")
    }

    const standard = yield* shipped("standard")
    const todo = { content: "Test", status: "pending" }
    const write = (more) => standard.callTool("todo_write", { todos: [{ ...todo, ...more }] }, { caller: "test" })
    yield* write({ activeForm: "Testing" })
    expect(todosOf(standard.log)).toEqual([todo])
    expect((yield* write({ due: "today" })).content[0].text).toContain("todos.0.due: is unexpected")
    const questions = [{ question: "Which?", multiSelect: true }]
    yield* standard.callTool("ask_user_question", { questions }, { caller: "test" })
    expect(standard.log.findLast(SessionEvent.is("tool/rewritten")).data.arguments).toEqual({
      questions: [{ id: "Which?", question: "Which?", multi_select: true }]
    })
  })
)

it("a tool of your own ignores unknown arguments unless it asks not to", () => {
  const options = { description: "", parameters: Schema.Struct({}), execute: () => Effect.void }
  expect(Tool.make("mine", options).invoke({ extra: 1 })._tag).toBe("Right")
  expect(Tool.make("mine", { ...options, otherNames: {} }).invoke({ extra: 1 })._tag).toBe("Left")
})
