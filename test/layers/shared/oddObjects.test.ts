// An object with a key named `toString` cannot be made into text, which both `String` and a Schema's unions try.
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import * as Hooks from "../../../src/hooks.js"
import { Host, Sessions } from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"

const odd = { toString: 1 }

const run = (program, options) => Effect.runPromise(program.pipe(Effect.scoped, Effect.provide(Host.layer(options))))

it("is damage in a log", async () => {
  const options = { home: tempFolder(), model: ScriptedModel.make(["Hello."]), preset: "minimal" }
  await run(
    Effect.flatMap(Sessions.open({ id: "a" }), (session) => session.prompt("Hi.")),
    options
  )
  const file = path.join(options.home, "sessions/a.jsonl")
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace('"type":"text"', `"type":${JSON.stringify(odd)}`))
  expect(await run(Effect.flip(Sessions.resume("a")), options)).toMatchObject({ _tag: "StoreError", reason: "damaged" })
})

it("is corrected in a typed answer", async () => {
  const output = Schema.Union(
    Schema.Struct({ kind: Schema.Literal("a") }),
    Schema.Struct({ kind: Schema.Literal("b") })
  )
  const model = ScriptedModel.make([JSON.stringify({ kind: odd }), '{"kind":"b"}'])
  const answer = Effect.flatMap(Sessions.open(), (session) => session.prompt("Which?", { output }))
  expect(await run(answer, { model, preset: "minimal" })).toMatchObject({ output: { kind: "b" } })
})

it("costs only its own entry in a hook file, and nothing in a skill's header", async () => {
  const hooks = [{ type: odd }, { type: "command", command: "echo Not now. >&2; exit 2" }]
  const userHome = tempFolder({
    ".claude/settings.json": JSON.stringify({ env: { A: odd }, hooks: { UserPromptSubmit: [{ hooks }] } }),
    ".claude/skills/tidy/SKILL.md": "---\ndescription: Tidy.\nuser-invocable: { toString: 1 }\n---\nTidy up."
  })
  const program = Effect.gen(function* () {
    const session = yield* Sessions.open()
    expect(session.commands.map(({ name }) => name)).toContain("tidy")
    expect(JSON.stringify(session.log)).toContain("is not a handler type")
    expect((yield* session.prompt("Hi.")).stopReason).toBe("blocked")
  })
  await run(program, {
    userHome,
    workspace: tempFolder(),
    model: ScriptedModel.make(),
    plugins: [Hooks.usual(["claude-code"])]
  })
})
