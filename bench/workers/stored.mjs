// Stores sessions as JSONL, then resumes one or lists them all in a second host.
import assert from "node:assert/strict"
import * as os from "node:os"
import * as Effect from "effect/Effect"
import { Host, Preset, Sessions } from "../../dist/node/index.js"
import { ScriptedModel } from "../../dist/node/testing.js"
import { cpuMs, finish, job } from "./worker.mjs"

const { action, sessions = 1, turns = 1 } = job
const repeats = 10
const inHost = (effect) => {
  const model = ScriptedModel.make(() => "An answer of ordinary length. ".repeat(10))
  const host = Host.layer({ model, presets: [Preset.make("bench", [])], home: os.homedir() })
  return Effect.runPromise(Effect.provide(effect, host))
}

const store = Effect.scoped(
  Effect.tap(Sessions.open(), (session) => Effect.replicateEffect(session.prompt("Go."), turns))
)
const [{ id }] = await inHost(Effect.replicateEffect(store, sessions))

const actions = {
  resume: Effect.scoped(Effect.map(Sessions.resume(id), ({ history }) => assert.equal(history.length, 2 * turns))),
  list: Effect.map(Sessions.list({ limit: sessions }), (listed) => assert.equal(listed.length, sessions))
}
await inHost(
  Effect.gen(function* () {
    yield* actions[action]
    const before = cpuMs()
    yield* Effect.replicateEffect(actions[action], repeats)
    finish({ cpu: (cpuMs() - before) / repeats })
  })
)
