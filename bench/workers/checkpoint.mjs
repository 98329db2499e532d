// Steps whose one call changes five files. The call declares no paths, so all files are looked at before it and after.
import assert from "node:assert/strict"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Checkpoints, Host, Preset, Sessions, Tool } from "../../dist/node/index.js"
import { ScriptedModel } from "../../dist/node/testing.js"
import { cpuMs, finish, job } from "./worker.mjs"

const steps = 10
const workspace = fs.mkdtempSync(path.join(os.homedir(), "workspace-"))
const fileAt = (n) => path.join(workspace, `package-${Math.floor(n / 1000)}/folder-${Math.floor(n / 25)}/file-${n}.ts`)
for (let n = 0; n < job.files; n++) {
  if (n % 25 === 0) fs.mkdirSync(path.dirname(fileAt(n)), { recursive: true })
  fs.writeFileSync(fileAt(n), `export const value = ${n}\n`.repeat(200).slice(0, 4096))
}
fs.writeFileSync(path.join(workspace, ".gitignore"), "dist/\n*.log\n.env\n")

const change = Tool.make("change", {
  description: "Changes five files.",
  parameters: Schema.Struct({}),
  execute: () => Effect.sync(() => [0, 1, 2, 3, 4].forEach((n) => fs.appendFileSync(fileAt(n * 199), "// more\n")))
})
const turnOf = (count) => [...Array(count).fill({ tool: "change", input: {} }), "Done."]
const host = Host.layer({
  model: ScriptedModel.make([...turnOf(1), ...turnOf(steps)]),
  presets: [Preset.make("bench", [change, Checkpoints.plugin.with({ maxWaitMs: 600_000 })])],
  home: path.join(os.homedir(), "state"),
  workspace
})

const measure = Effect.gen(function* () {
  const session = yield* Sessions.open()
  const start = cpuMs()
  yield* session.prompt("Go.")
  const before = cpuMs()
  yield* session.prompt("Again.")
  const cpu = (cpuMs() - before) / steps
  assert.match((yield* session.command("/diff")).text, /5 files, \+\d+/)
  assert.equal(session.log.filter(({ data }) => data.changes).length, steps + 1)
  finish({ cpu, first: before - start })
})
await Effect.runPromise(Effect.provide(Effect.scoped(measure), host))
