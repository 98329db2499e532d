// One long turn on `standard`, with permission rules and a log on disk. Each step reads a file.
import assert from "node:assert/strict"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Host, Model, Sessions } from "../../dist/node/index.js"
import { maxSteps } from "../agent.mjs"
import { execute, promptFor, readingPrompt, wordsOf } from "../script.mjs"
import { cpuMs, finish, job } from "./worker.mjs"

const { baseURL, steps } = job
for (let n = 1; n <= steps; n++) fs.writeFileSync(`${n}.txt`, await execute({ n }))

const preset = path.join(os.homedir(), "presets/uncompacted")
fs.mkdirSync(preset, { recursive: true })
fs.writeFileSync(path.join(preset, "preset.yml"), "extends: standard\n")
fs.writeFileSync(
  path.join(preset, "agent.cordis.yml"),
  "- { id: compaction, name: cordis:group, disabled: true, config: [] }\n"
)

const host = Host.layer({
  model: Model.openaiCompatible("scripted", { baseUrl: baseURL }),
  home: path.join(os.homedir(), ".bridle"),
  presetRoots: [path.dirname(preset)],
  limits: { maxSteps },
  rules: {
    allow: ["bash(npm test *)", "bash(git status)", "edit(src/**)"],
    ask: ["bash(git push *)", "edit(package.json)"],
    deny: ["read(**/.env*)", "read(secrets/**)", "bash(rm -rf *)"]
  }
})

const before = cpuMs()
await Effect.gen(function* () {
  const session = yield* Sessions.open({ preset: "uncompacted" })
  const { text } = yield* session.prompt(`${promptFor({ steps })} ${readingPrompt}`)
  const cpu = cpuMs() - before
  assert.equal(text, wordsOf(0, 5).join(""))
  finish({ perStep: cpu / steps })
}).pipe(Effect.scoped, Effect.provide(host), Effect.runPromise)
